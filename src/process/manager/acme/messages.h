#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "process/manager/acme/challenge_type.h"
#include "process/manager/schedule.h"

// Reads what an authority sends (RFC 8555, section 7.1). Nothing in it is trusted.
namespace proxyd::manager {

// The parts of an HTTP response that ACME uses.
struct Response {
  uint16_t status = 0;
  std::string location;
  std::string nonce;
  std::string retry_after;
  std::string date;
  std::string body;
};

struct Directory {
  static Result<Directory> parse(std::string_view body);

  std::string new_nonce;
  std::string new_account;
  std::string new_order;
  std::string renewal_info;  // empty without ARI
  std::string terms;
  bool requires_binding = false;
  std::vector<std::string> profiles;
};

// The status of an order, an authorization or a challenge. `invalid` includes expired, revoked and the like.
enum class Status : uint8_t { pending, ready, processing, valid, invalid };

struct OrderObject {
  static Result<OrderObject> parse(std::string_view body);

  Status status{};
  std::vector<std::string> authorizations;
  std::string finalize;
  std::string certificate;  // once it is valid
  std::optional<Problem> error;
};

struct ChallengeObject {
  ChallengeType type{};
  Status status{};
  std::string url;
  std::string token;  // in base64url
  std::optional<Problem> error;
};

struct AuthorizationObject {
  static Result<AuthorizationObject> parse(std::string_view body);

  Status status{};
  std::vector<ChallengeObject> challenges;  // only the well-formed ones, of types that proxyd knows
};

Result<Window> parse_renewal_info(std::string_view body);
// Returns the time by proxyd's clock, at most a week from now.
std::optional<Time> retry_after_of(const Response& response, Time now);
// For a response whose status is not 2xx.
Failure failure_of(const Response& response, Time now);

}  // namespace proxyd::manager
