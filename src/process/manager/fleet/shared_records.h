#pragma once

#include <string>
#include <vector>

#include "process/manager/store/records.h"

// What daemons tell each other through Redis. Releases of different ages share these, so a field may be added
// but never given another meaning.
namespace proxyd::manager {

// It is part of each key. Raise it only for a change that an earlier release would misread.
inline constexpr uint64_t kFleetVersion = 1;

// A name's certificate, with its chain and its key.
struct SharedCertificate {
  static Result<SharedCertificate> parse(std::string_view text);
  std::string to_text() const;

  std::string pem;
  Time rank;  // see NameRecord
  uint32_t hasty_renewals = 0;
};

// The last failure to get a name's certificate, and the wait that follows it.
struct SharedFailure {
  static constexpr size_t kMostSettings = 8;

  // No wait is taken as longer than a daemon could have set it.
  static Result<SharedFailure> parse(std::string_view text);
  std::string to_text() const;

  // Whether this comes after the failure that a daemon knows of. The counts tell where clocks disagree.
  bool follows(const std::optional<Backoff>& known) const;
  // The wait for a daemon with this digest of settings. Settings that have not failed yet may be tried at
  // once, as they may after a reload. A failure that seems to be in the future counts from `now`.
  Backoff backoff_for(const std::string& settings, Time now) const;

  Backoff backoff;
  std::vector<std::string> failed_settings;  // digests
  std::optional<ChallengeType> next_challenge;
  uint32_t failed_challenges = 0;
};

// A challenge that workers answer. Each daemon makes its own certificate for tls-alpn-01.
struct SharedChallenge {
  static Result<SharedChallenge> parse(std::string_view text);
  std::string to_text() const;
  bool operator==(const SharedChallenge&) const = default;

  ChallengeType type = ChallengeType::http;
  std::string key_authorization;
};

}  // namespace proxyd::manager
