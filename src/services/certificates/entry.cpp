#include "services/certificates/entry.h"

#include <nlohmann/json.hpp>

#include "core/base/encoding.h"

namespace proxyd::certificates {
namespace {

constexpr size_t kLongestType = 40;
constexpr size_t kLongestText = 1000;

std::string tidy(std::string_view text) {
  std::string line(text.substr(0, kLongestText));
  std::ranges::replace_if(
      line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return printable_ascii(trim(line));
}

std::chrono::sys_seconds read_seconds(const Json& json, std::string_view key) {
  return std::chrono::floor<std::chrono::seconds>(from_number(json::count(json, key)));
}

// In an upgrade, another release reads these fields. See services/control/handover.h for what may change.
Json write_entry(const Entry& entry) {
  Json json = Json::object({{"name", entry.name}, {"failures", entry.failures}});
  if (const std::optional<Issued>& issued = entry.issued) {
    json["issued"] = Json::object({{"pem", issued->pem},
                                   {"file", issued->file},
                                   {"issuer", issued->summary.issuer},
                                   {"serial", issued->summary.serial},
                                   {"not_before", to_number(issued->summary.not_before)},
                                   {"not_after", to_number(issued->summary.not_after)}});
  }
  if (entry.next_attempt) json["next_attempt"] = to_number(*entry.next_attempt);
  if (!entry.ordered_by.empty()) json["ordered_by"] = entry.ordered_by;
  if (entry.problem) json["problem"] = entry.problem->to_json();
  if (const std::optional<Challenge>& challenge = entry.challenge) {
    json["challenge"] = Json::object({{"token", challenge->token},
                                      {"key_authorization", challenge->key_authorization},
                                      {"server_name", challenge->server_name},
                                      {"pem", challenge->pem}});
  }
  return json;
}

Entry read_entry(const Json& json) {
  Entry entry{.name = tidy(json::text(json, "name")),
              .failures = static_cast<uint32_t>(json::count(json, "failures")),
              .ordered_by = tidy(json::text(json, "ordered_by"))};
  if (const Json& challenge = json::field(json, "challenge"); challenge.is_object()) {
    entry.challenge = Challenge{json::text(challenge, "token"), json::text(challenge, "key_authorization"),
                                json::text(challenge, "server_name"), json::text(challenge, "pem")};
  }
  if (const Json& issued = json::field(json, "issued"); issued.is_object()) {
    entry.issued = Issued{json::text(issued, "pem"),
                          json::text(issued, "file"),
                          {.issuer = tidy(json::text(issued, "issuer")),
                           .serial = tidy(json::text(issued, "serial")),
                           .not_before = read_seconds(issued, "not_before"),
                           .not_after = read_seconds(issued, "not_after")}};
  }
  if (const Json& next = json::field(json, "next_attempt"); !next.is_null())
    entry.next_attempt = from_number(json::count(next));
  if (const Json& problem = json::field(json, "problem"); problem.is_object())
    entry.problem = Problem::from_json(problem);
  return entry;
}

}  // namespace

Problem Problem::of(std::string_view type, std::string_view message, std::string_view advice) {
  const size_t word = std::min(CharSet::alphanumerics_and("_").span(type), kLongestType);
  return {std::string(word > 0 ? type.substr(0, word) : "unknown"), tidy(message), tidy(advice)};
}

Problem Problem::from_json(const Json& json) {
  return of(json::text(json, "type"), json::text(json, "message"), json::text(json, "advice"));
}

Json Problem::to_json() const {
  return Json::object({{"type", type}, {"message", message}, {"advice", advice}});
}

std::string Problem::text() const { return concat(message, advice.empty() ? "" : "; ", advice); }

State Entry::state(Time now) const {
  if (is_usable(now)) return problem ? State::failing : State::valid;
  return problem ? State::failed : State::pending;
}

Update Update::decode(std::string_view bytes) {
  const Json json = json::parse(bytes).value_or(Json());
  Update update{.is_provisional = json::flag(json, "is_provisional")};
  for (const Json& entry : json::items(json, "entries")) update.entries.push_back(read_entry(entry));
  return update;
}

std::string Update::encode() const {
  Json json = Json::object({{"is_provisional", is_provisional}, {"entries", Json::array()}});
  Json& list = json["entries"];
  for (const Entry& entry : entries) list.push_back(write_entry(entry));
  return json::dump(json);
}

}  // namespace proxyd::certificates
