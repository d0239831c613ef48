#pragma once

#include <optional>
#include <string>

#include "process/manager/fleet/shared_records.h"

namespace proxyd::manager {

// A lease that its holder does not renew ends after this long.
inline constexpr Duration kLeaseLife = std::chrono::seconds(10);

// Digests of a name's two records in Redis. One is empty if there is no such record.
struct RecordVersions {
  std::string certificate;
  std::string failure;
};

// What a daemon tells Redis about one name. It is built afresh from the name's state each time, so nothing
// has to be replayed after an outage.
struct Exchange {
  enum class Intent : uint8_t {
    watch,
    claim,  // keep the lease, or take it if it is free and the records are the known ones
    hold,   // the same for an order that has begun, which also overrules another daemon's claim
    release,
  };

  std::string name;
  std::string file;     // of the name's certificate
  CertificatePtr held;  // need not be parsed again
  RecordVersions known;
  // These two are written only if the certificate in Redis is the known one.
  std::optional<SharedCertificate> certificate;
  std::optional<SharedFailure> failure;
  Period certificate_life{};

  Intent intent = Intent::watch;
  std::string token;    // names the holder
  std::string sibling;  // a name whose lease another daemon must not hold at the same time, or else empty
  std::string round;    // names what the holder wants the others to confirm
  std::optional<SharedChallenge> challenge;
  std::string seen_round;  // confirms another holder's round
};

// A name's lease, as Redis has it. The texts are empty if it is free.
struct LeaseView {
  std::string holder;  // a token
  std::string label;   // of the holder, for operators
  std::string round;
  std::optional<SharedChallenge> challenge;
  Duration left{};
  bool is_blocked = false;    // it is free, but the claim failed since another daemon has the sibling's
  bool is_confirmed = false;  // by every other live daemon; only the holder is told
};

// A shared certificate that has been parsed, and found to be for its name and its key.
struct CheckedCertificate {
  CertificatePtr certificate;
  Time rank;
  uint32_t hasty_renewals = 0;
};

// What Redis has for one name, after an exchange.
struct NameView {
  RecordVersions versions;
  // Set if there is one, and it is not the known one.
  std::optional<Result<CheckedCertificate>> certificate;
  std::optional<SharedFailure> failure;
  LeaseView lease;
};

}  // namespace proxyd::manager
