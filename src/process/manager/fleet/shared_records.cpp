#include "process/manager/fleet/shared_records.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "protocol/http/base64.h"

namespace proxyd::manager {
namespace {

constexpr std::chrono::hours kLongestOwnWait{6};
constexpr std::chrono::weeks kLongestDemandedWait{1};
constexpr size_t kLongestDigest = 64;
constexpr size_t kLongestKeyAuthorization = 2048;

bool is_base64url_word(std::string_view text) {
  return !text.empty() && http::kBase64UrlDigits.contains_all(text);
}

uint32_t bounded_count(const Json& object, std::string_view key) {
  return static_cast<uint32_t>(std::min<uint64_t>(json::count(object, key), INT32_MAX));
}

}  // namespace

Result<SharedCertificate> SharedCertificate::parse(std::string_view text) {
  const Result<std::string> checked = without_checksum(text);
  if (!checked) return checked.error();
  const Json json = json::parse(*checked).value_or(Json());
  if (checked->size() == text.size() || json::text(json, "pem").empty())
    return Error{"it is not a record that proxyd wrote"};
  return SharedCertificate{json::text(json, "pem"), certificates::from_number(json::count(json, "rank")),
                           bounded_count(json, "hasty_renewals")};
}

std::string SharedCertificate::to_text() const {
  return with_checksum(json::dump(Json::object(
      {{"pem", pem}, {"rank", certificates::to_number(rank)}, {"hasty_renewals", hasty_renewals}})));
}

Result<SharedFailure> SharedFailure::parse(std::string_view text) {
  const Json json = json::parse(text).value_or(Json());
  std::optional<Backoff> backoff = read_backoff(json::field(json, "backoff"));
  if (!backoff || backoff->settings.size() > kLongestDigest) return Error{"it has no wait"};
  backoff->retry_at = std::min(backoff->retry_at, backoff->failed_at + kLongestOwnWait);
  backoff->retry_after = std::min(backoff->retry_after, backoff->failed_at + kLongestDemandedWait);
  SharedFailure failure{.backoff = std::move(*backoff),
                        .next_challenge = challenge_named(json::text(json, "next_challenge")),
                        .failed_challenges = bounded_count(json, "failed_challenges")};
  for (const Json& digest : json::items(json, "failed_settings")) {
    if (failure.failed_settings.size() < kMostSettings && json::text(digest).size() <= kLongestDigest)
      failure.failed_settings.push_back(json::text(digest));
  }
  return failure;
}

std::string SharedFailure::to_text() const {
  return json::dump(Json::object({{"backoff", write_backoff(backoff)},
                                  {"failed_settings", failed_settings},
                                  {"next_challenge", next_challenge ? name_of(*next_challenge) : ""},
                                  {"failed_challenges", failed_challenges}}));
}

bool SharedFailure::follows(const std::optional<Backoff>& known) const {
  return !known || backoff.failed_at > known->failed_at || backoff.failures > known->failures;
}

Backoff SharedFailure::backoff_for(const std::string& settings, Time now) const {
  Backoff own = backoff;
  const Period skew = std::max(own.failed_at - now, Period());
  for (Time* time : {&own.failed_at, &own.retry_at, &own.retry_after}) *time = std::max(*time - skew, Time());
  if (failed_settings.size() >= kMostSettings || std::ranges::count(failed_settings, settings) > 0)
    own.settings = settings;
  return own;
}

// The workers send the key authorization to anyone who asks, so it must have the form of one.
Result<SharedChallenge> SharedChallenge::parse(std::string_view text) {
  const std::optional<ChallengeType> type = challenge_named(take_until(text, ' '));
  std::string_view thumbprint = text;
  const std::string_view token = take_until(thumbprint, '.');
  if (!type || *type == ChallengeType::dns || text.size() > kLongestKeyAuthorization ||
      !is_base64url_word(token) || !is_base64url_word(thumbprint))
    return Error{"it is not a challenge that workers answer"};
  return SharedChallenge{*type, std::string(text)};
}

std::string SharedChallenge::to_text() const { return concat(name_of(type), ' ', key_authorization); }

}  // namespace proxyd::manager
