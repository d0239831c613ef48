#include "process/manager/acme/messages.h"

#include <nlohmann/json.hpp>

#include "core/base/encoding.h"
#include "process/manager/acme/advice.h"
#include "protocol/http/base64.h"
#include "protocol/http/date.h"

namespace proxyd::manager {
namespace {

constexpr size_t kMostListed = 32;
constexpr size_t kLongestToken = 256;
constexpr size_t kLongestExcerpt = 100;
constexpr std::chrono::seconds kLongestRetryAfter = std::chrono::weeks(1);

Result<Json> parse_object(std::string_view body) {
  std::optional<Json> json = json::parse(body);
  if (json && json->is_object()) return std::move(*json);
  return Error{concat("it is not a JSON object: \"", printable_ascii(body.substr(0, kLongestExcerpt)), '"')};
}

std::optional<Status> status_in(const Json& object) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"pending", "ready", "processing", "valid", "invalid", "expired", "revoked", "deactivated"});
  const auto* found = std::ranges::find(kWords, json::text(object, "status"));
  if (found == kWords.end()) return std::nullopt;
  return std::min(static_cast<Status>(found - kWords.begin()), Status::invalid);
}

// Reads a problem document (RFC 7807).
std::optional<Problem> problem_in(const Json& document) {
  const std::string& type = json::text(document, "type");
  std::string detail = json::text(document, "detail");
  if (type.empty() && detail.empty()) return std::nullopt;
  const std::vector<Json>& parts = json::items(document, "subproblems");
  if (!parts.empty() && detail.find(json::text(parts.front(), "detail")) == kNowhere)
    detail += concat(": ", json::text(parts.front(), "detail"));
  const std::string word = Problem::of(type.substr(type.rfind(':') + 1), "", "").type;
  return Problem::of(word, concat("the authority said ", word, ": ", detail), advice_on_problem(word));
}

std::optional<ChallengeObject> parse_challenge(const Json& json) {
  const std::optional<ChallengeType> type = challenge_named(json::text(json, "type"));
  const std::string& token = json::text(json, "token");
  if (!type || json::text(json, "url").empty() || token.empty() || token.size() > kLongestToken ||
      !http::kBase64UrlDigits.contains_all(token))
    return std::nullopt;
  return ChallengeObject{*type, status_in(json).value_or(Status::pending), json::text(json, "url"), token,
                         problem_in(json::field(json, "error"))};
}

}  // namespace

Result<Directory> Directory::parse(std::string_view body) {
  const Result<Json> json = parse_object(body);
  if (!json) return json.error();
  for (const std::string_view key : {"newNonce", "newAccount", "newOrder"}) {
    if (json::text(*json, key).empty()) return Error{concat("it has no ", key)};
  }
  const Json& meta = json::field(*json, "meta");
  Directory directory{json::text(*json, "newNonce"),      json::text(*json, "newAccount"),
                      json::text(*json, "newOrder"),      json::text(*json, "renewalInfo"),
                      json::text(meta, "termsOfService"), json::flag(meta, "externalAccountRequired")};
  if (const Json& profiles = json::field(meta, "profiles"); profiles.is_object()) {
    for (const auto& profile : profiles.items()) directory.profiles.push_back(profile.key());
  }
  return directory;
}

Result<OrderObject> OrderObject::parse(std::string_view body) {
  const Result<Json> json = parse_object(body);
  if (!json) return json.error();
  const std::optional<Status> status = status_in(*json);
  if (!status) return Error{"it has no known status"};
  OrderObject order{.status = *status,
                    .finalize = json::text(*json, "finalize"),
                    .certificate = json::text(*json, "certificate"),
                    .error = problem_in(json::field(*json, "error"))};
  for (const Json& url : json::items(*json, "authorizations"))
    order.authorizations.push_back(json::text(url));
  if (order.authorizations.size() > kMostListed) return Error{"it has too many authorizations"};
  if (status == Status::pending && order.authorizations.empty()) return Error{"it has no authorizations"};
  if (status == Status::ready && order.finalize.empty()) return Error{"it has no finalize URL"};
  if (status == Status::valid && order.certificate.empty()) return Error{"it has no certificate URL"};
  return order;
}

Result<AuthorizationObject> AuthorizationObject::parse(std::string_view body) {
  const Result<Json> json = parse_object(body);
  if (!json) return json.error();
  const std::optional<Status> status = status_in(*json);
  if (!status) return Error{"it has no known status"};
  AuthorizationObject authorization{*status};
  for (const Json& item : json::items(*json, "challenges")) {
    if (auto challenge = parse_challenge(item)) authorization.challenges.push_back(std::move(*challenge));
  }
  if (status == Status::pending && authorization.challenges.empty())
    return Error{"it has no well-formed challenge of a known type"};
  return authorization;
}

Result<Window> parse_renewal_info(std::string_view body) {
  const Result<Json> json = parse_object(body);
  if (!json) return json.error();
  const Json& window = json::field(*json, "suggestedWindow");
  const std::optional<Time> start = certificates::parse_time(json::text(window, "start"));
  const std::optional<Time> end = certificates::parse_time(json::text(window, "end"));
  if (!start || !end || *end <= *start) return Error{"it has no valid suggestedWindow"};
  return Window{*start, *end};
}

// A date is measured from the response's own, since the two clocks may differ.
std::optional<Time> retry_after_of(const Response& response, Time now) {
  const std::string_view text = response.retry_after;
  if (!text.empty() && std::ranges::all_of(text, is_digit)) {
    const uint64_t seconds = parse_decimal(text).value_or(UINT64_MAX);
    return now + std::chrono::seconds(std::min<uint64_t>(seconds, kLongestRetryAfter.count()));
  }
  const std::optional<Time> date = http::parse_date(text);
  if (!date) return std::nullopt;
  const Time sent = std::optional<Time>(http::parse_date(response.date)).value_or(now);
  return now + std::clamp<Period>(*date - sent, {}, kLongestRetryAfter);
}

Failure failure_of(const Response& response, Time now) {
  const std::string excerpt = concat("the authority answered with status ", response.status, ": \"",
                                     response.body.substr(0, kLongestExcerpt), '"');
  Failure failure = Failure::bad_answer(excerpt);
  if (std::optional<Problem> problem = problem_in(json::parse(response.body).value_or(Json()))) {
    failure.problem = std::move(*problem);
    if (response.status / 100 == 4 && failure.problem.type != "badNonce")
      failure.kind = Failure::Kind::refused;
  } else if (response.status == 429) {
    failure = {Failure::Kind::refused, Problem::of("rateLimited", excerpt, advice_on_problem("rateLimited"))};
  }
  if (failure.problem.type == "accountDoesNotExist") failure.kind = Failure::Kind::stale;
  failure.status = response.status;
  failure.retry_after = retry_after_of(response, now);
  return failure;
}

}  // namespace proxyd::manager
