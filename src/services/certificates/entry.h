#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/certificate_summary.h"
#include "services/certificates/time.h"
#include "services/control/json.h"

// What the certificate manager tells the master and the workers about the names that it manages.
namespace proxyd::certificates {

// Why an attempt to get a certificate failed.
struct Problem {
  // Both keep each part short and in printable ASCII, since an authority wrote some of it.
  static Problem of(std::string_view type, std::string_view message, std::string_view advice);
  static Problem from_json(const Json& json);
  Json to_json() const;
  // The message and the advice, on one line.
  std::string text() const;
  bool operator==(const Problem&) const = default;

  std::string type;  // one word: the end of an ACME problem's type, or one of proxyd's
  std::string message;
  std::string advice;  // what the operator should check
};

// What workers must answer while an authority validates a name. All is empty at other times.
struct Challenge {
  bool is_empty() const { return token.empty() && pem.empty(); }
  std::string token;              // for http-01: the end of the path
  std::string key_authorization;  // for http-01: the body
  std::string server_name;        // for tls-alpn-01
  std::string pem;                // for tls-alpn-01: the certificate and its key
};

// A certificate that has been issued.
struct Issued {
  bool has_expired(Time now) const { return now >= summary.not_after + std::chrono::seconds(1); }

  std::string pem;  // the chain and the key
  std::string file;
  config::CertificateSummary summary;  // an update does not carry its `names`
};

enum class State : uint8_t { valid, failing, pending, failed };
inline constexpr auto kStateNames =
    std::to_array<std::string_view>({"valid", "failing", "pending", "failed"});

// All that is known of one name. In an update, an entry with no `issued` or no `challenge` leaves the last
// one in place.
struct Entry {
  bool is_usable(Time now) const { return issued && !issued->has_expired(now); }
  State state(Time now) const;

  std::string name;
  std::optional<Issued> issued;
  std::optional<Time> next_attempt;
  uint32_t failures = 0;  // in a row
  std::optional<Problem> problem;
  std::optional<Challenge> challenge;
  std::string ordered_by;  // another daemon of the fleet, while it has an order in progress
};

// New values for some entries.
struct Update {
  static Update decode(std::string_view bytes);
  std::string encode() const;

  // A manager that is only preparing may not overrule the one in charge, so its certificates just fill gaps.
  bool is_provisional = false;
  std::vector<Entry> entries;
};

}  // namespace proxyd::certificates
