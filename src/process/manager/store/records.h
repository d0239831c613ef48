#pragma once

#include <optional>
#include <string>

#include "process/manager/acme/challenge_type.h"
#include "process/manager/crypto/private_key.h"
#include "process/manager/schedule.h"

// The stored format. Users keep these files through upgrades and rollbacks, so a field may be added but never
// given another meaning, and a reader takes a missing one as zero or empty. Times are in Unix milliseconds.
namespace proxyd::manager {

// Raise this only for a change that an earlier release would misread.
inline constexpr uint64_t kStoreVersion = 1;

// An order that the authority has made, and that has not yet given its certificate.
struct StoredOrder {
  std::string url;
  PrivateKey key;
  Time created_at;
  bool is_finalized = false;  // the authority may have issued its certificate
  uint32_t misses = 0;        // attempts that the authority has failed
  bool is_accepted = false;   // it has been seen as processing or valid
};

// AUTHORITY/names/NAME.json
struct NameRecord {
  static Result<NameRecord> parse(std::string_view text);
  std::string to_text() const;
  // Keeps only what is about the name, and not about its last certificate or order.
  NameRecord for_another_certificate(const Renewal& its_renewal) const {
    return {.renewal = its_renewal, .next_challenge = next_challenge, .dns_value = dns_value};
  }

  std::string serial;  // of the certificate that the name had when this was written
  Renewal renewal;
  std::optional<StoredOrder> order;
  std::optional<Backoff> backoff;
  std::optional<ChallengeType> next_challenge;
  uint32_t failed_challenges = 0;  // since the last success, or the last fresh start
  bool has_lost_order = false;     // one that may have been issued was dropped, since the last success
  std::string dns_value;           // of a TXT record that may be in DNS

  // Of two certificates in a fleet, the one of the higher rank is used. It is the time of the order, or later
  // if it must be to outrank the certificate before.
  Time rank;
  bool is_adopted = false;  // another daemon's account ordered the certificate
  std::string lease;        // the token under which a fleet knows the order
};

// AUTHORITY/account.json
struct AccountRecord {
  static Result<AccountRecord> parse(std::string_view text);
  std::string to_text() const;

  std::string directory;
  std::string url;         // empty until the account is open
  std::string thumbprint;  // of the key that `url` belongs to
  std::string email;       // as the authority has it
  std::optional<Backoff> backoff;
};

Json write_backoff(const std::optional<Backoff>& backoff);
std::optional<Backoff> read_backoff(const Json& json);

// A .pem file starts with a checksum, since damage to a signature would otherwise show only in clients.
std::string with_checksum(std::string_view pem);
// A file that has no checksum passes, since an operator may have put it there.
Result<std::string> without_checksum(std::string_view text);

}  // namespace proxyd::manager
