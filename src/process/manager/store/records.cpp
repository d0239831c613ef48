#include "process/manager/store/records.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace proxyd::manager {
namespace {

using certificates::from_number;
using certificates::to_number;

constexpr std::string_view kChecksumLabel = "# checksum: ";

Time time_in(const Json& object, std::string_view key) { return from_number(json::count(object, key)); }

uint32_t small_count(const Json& object, std::string_view key) {
  return static_cast<uint32_t>(std::min<uint64_t>(json::count(object, key), INT32_MAX));
}

Result<Json> parse_record(std::string_view text) {
  std::optional<Json> json = json::parse(text);
  if (!json || json::count(*json, "version") == 0) return Error{"it is not the JSON that proxyd wrote"};
  return std::move(*json);
}

Json write_renewal(const Renewal& renewal) {
  Json json = Json::object({{"obtained_at", to_number(renewal.obtained_at)},
                            {"hasty_renewals", renewal.hasty_renewals},
                            {"check_at", to_number(renewal.check_at)}});
  if (renewal.window) {
    json["window"] = Json::object({{"start", to_number(renewal.window->start)},
                                   {"end", to_number(renewal.window->end)},
                                   {"chosen", to_number(renewal.chosen)}});
  }
  return json;
}

Renewal read_renewal(const Json& json) {
  const Json& window = json::field(json, "window");
  return {time_in(json, "obtained_at"), small_count(json, "hasty_renewals"),
          window.is_object() ? std::optional(Window{time_in(window, "start"), time_in(window, "end")})
                             : std::nullopt,
          time_in(window, "chosen"), time_in(json, "check_at")};
}

// White space is left out, so that a change of line endings does not count as damage.
std::string checksum_of(std::string_view pem) {
  std::string visible(pem);
  std::erase_if(visible, [](char c) { return c == '\r' || c == '\n' || is_blank(c); });
  return hex_digest(visible, 32);
}

}  // namespace

Json write_backoff(const std::optional<Backoff>& backoff) {
  if (!backoff) return {};
  return Json::object({{"problem", backoff->problem.to_json()},
                       {"failures", backoff->failures},
                       {"refusals", backoff->refusals},
                       {"failed_at", to_number(backoff->failed_at)},
                       {"retry_at", to_number(backoff->retry_at)},
                       {"retry_after", to_number(backoff->retry_after)},
                       {"settings", backoff->settings}});
}

std::optional<Backoff> read_backoff(const Json& json) {
  if (!json.is_object()) return std::nullopt;
  const uint32_t failures = small_count(json, "failures");
  return Backoff{Problem::from_json(json::field(json, "problem")),
                 failures,
                 std::min(small_count(json, "refusals"), failures),
                 time_in(json, "failed_at"),
                 time_in(json, "retry_at"),
                 time_in(json, "retry_after"),
                 json::text(json, "settings")};
}

Result<NameRecord> NameRecord::parse(std::string_view text) {
  const Result<Json> json = parse_record(text);
  if (!json) return json.error();
  NameRecord record{.serial = json::text(*json, "serial"),
                    .renewal = read_renewal(json::field(*json, "renewal")),
                    .backoff = read_backoff(json::field(*json, "backoff")),
                    .next_challenge = challenge_named(json::text(*json, "next_challenge")),
                    .failed_challenges = small_count(*json, "failed_challenges"),
                    .has_lost_order = json::flag(*json, "has_lost_order"),
                    .dns_value = json::text(*json, "dns_value"),
                    .rank = time_in(*json, "rank"),
                    .is_adopted = json::flag(*json, "is_adopted"),
                    .lease = json::text(*json, "lease")};
  if (const Json& order = json::field(*json, "order"); !order.is_null()) {
    const std::optional<PrivateKey> key = PrivateKey::from_pem(json::text(order, "key"));
    if (!key || json::text(order, "url").empty()) return Error{"its order has no usable key or no URL"};
    record.order = {json::text(order, "url"),     *key,
                    time_in(order, "created_at"), json::flag(order, "is_finalized"),
                    small_count(order, "misses"), json::flag(order, "is_accepted")};
  }
  return record;
}

std::string NameRecord::to_text() const {
  Json json = Json::object({{"version", kStoreVersion},
                            {"serial", serial},
                            {"renewal", write_renewal(renewal)},
                            {"backoff", write_backoff(backoff)},
                            {"next_challenge", next_challenge ? name_of(*next_challenge) : ""},
                            {"failed_challenges", failed_challenges},
                            {"has_lost_order", has_lost_order},
                            {"dns_value", dns_value}});
  if (rank != Time()) json["rank"] = to_number(rank);
  if (is_adopted) json["is_adopted"] = true;
  if (!lease.empty()) json["lease"] = lease;
  if (order) {
    json["order"] = Json::object({{"url", order->url},
                                  {"key", order->key.to_pem()},
                                  {"created_at", to_number(order->created_at)},
                                  {"is_finalized", order->is_finalized},
                                  {"misses", order->misses},
                                  {"is_accepted", order->is_accepted}});
  }
  return json::dump(json, /*indent=*/1) + '\n';
}

Result<AccountRecord> AccountRecord::parse(std::string_view text) {
  const Result<Json> json = parse_record(text);
  if (!json) return json.error();
  return AccountRecord{json::text(*json, "directory"), json::text(*json, "url"),
                       json::text(*json, "thumbprint"), json::text(*json, "email"),
                       read_backoff(json::field(*json, "backoff"))};
}

std::string AccountRecord::to_text() const {
  const Json json = Json::object({{"version", kStoreVersion},
                                  {"directory", directory},
                                  {"url", url},
                                  {"thumbprint", thumbprint},
                                  {"email", email},
                                  {"backoff", write_backoff(backoff)}});
  return json::dump(json, /*indent=*/1) + '\n';
}

std::string with_checksum(std::string_view pem) {
  return concat(kChecksumLabel, checksum_of(pem), '\n', pem);
}

Result<std::string> without_checksum(std::string_view text) {
  if (!text.starts_with(kChecksumLabel)) return std::string(text);
  const std::string_view line = take_until(text, '\n');
  if (!line.substr(kChecksumLabel.size()).starts_with(checksum_of(text)))
    return Error{"its checksum is wrong"};
  return std::string(text);
}

}  // namespace proxyd::manager
