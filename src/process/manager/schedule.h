#pragma once

#include <optional>
#include <string>

#include "process/manager/crypto/certificate.h"
#include "process/manager/failure.h"

// When to try again, and when to renew. The functions here depend only on their arguments.
namespace proxyd::manager {

// The range of the wait after a transient failure, which doubles each time.
struct Doubling {
  Period first;
  Period longest;
};
inline constexpr Doubling kAuthorityWaits{std::chrono::seconds(2), std::chrono::minutes(10)};
inline constexpr Doubling kOrderWaits{std::chrono::seconds(5), std::chrono::hours(1)};

inline constexpr std::chrono::hours kRarestCheck{24};  // of ARI

// A run of failures, and the wait that follows the last.
struct Backoff {
  // `settings` is a digest of the settings that could have caused the failure.
  static Backoff after(const std::optional<Backoff>& earlier, const Failure& failure, Doubling waits,
                       Time now, std::string settings);

  // Shortens proxyd's own wait, so that there are more attempts before a certificate expires.
  void hurry_for(Time expiry, Period shortest);
  // A change of settings ends proxyd's own wait, but not one that the authority demanded.
  Time ends_at(Time now, std::string_view current_settings) const;
  // The end of the authority's Retry-After.
  Time demanded_until(Time now) const { return now + kClockTolerance < failed_at ? now : retry_after; }

  // A failure that is further in the future shows that the clock was wrong.
  static constexpr std::chrono::hours kClockTolerance{1};

  Problem problem;
  uint32_t failures = 0;
  uint32_t refusals = 0;  // the failures that an authority counts against its limits
  Time failed_at;
  Time retry_at;
  Time retry_after;
  std::string settings;
};

// An authority's suggestion of when to renew (RFC 9773).
struct Window {
  Time start;
  Time end;
  bool operator==(const Window&) const = default;
};

// What decides when one certificate is renewed.
struct Renewal {
  // For the certificate that follows `replaced`, which may be null.
  Renewal successor(const Certificate* replaced, Time now) const;
  // `random` is uniform over all its values. `retry_after` is the authority's, if it gave one.
  void take_suggestion(const Window& suggested, const Certificate& certificate, uint64_t random);
  void schedule_check(Time now, std::optional<Time> retry_after, Period otherwise);

  // It is never before `now`.
  Time next_check(Time now) const;
  // When the authority, or the certificate's life, says to renew.
  Time wanted_at(const Certificate& certificate) const;
  // The same, but later if certificates keep being due as soon as they arrive.
  Time due_at(const Certificate& certificate) const;

  Time obtained_at;
  uint32_t hasty_renewals = 0;  // in a row
  std::optional<Window> window;
  Time chosen;    // in the window
  Time check_at;  // when to ask for a window again
};

}  // namespace proxyd::manager
