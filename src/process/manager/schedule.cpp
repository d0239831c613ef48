#include "process/manager/schedule.h"

#include <algorithm>
#include <array>

namespace proxyd::manager {
namespace {

using namespace std::chrono_literals;

// With these, no hour has more than the five failed validations that Let's Encrypt allows a name.
constexpr auto kLongWaits = std::to_array<Period>({1min, 1min, 10min, 30min, 1h, 2h, 4h, 6h});

Period long_wait(uint32_t count) {
  return count == 0 ? Period() : kLongWaits[std::min<size_t>(count, kLongWaits.size()) - 1];
}

Period doubled(Doubling waits, uint32_t count) {
  return std::min(waits.first * (int64_t{1} << std::min(count - 1, 20U)), waits.longest);
}

}  // namespace

Backoff Backoff::after(const std::optional<Backoff>& earlier, const Failure& failure, Doubling waits,
                       Time now, std::string settings) {
  // An authority that names a time has said all there is to say.
  const bool is_refusal = failure.kind != Failure::Kind::transient && !failure.retry_after;
  Backoff next{.problem = failure.problem,
               .failures = (earlier ? earlier->failures : 0) + 1,
               .refusals = (earlier ? earlier->refusals : 0) + (is_refusal ? 1 : 0),
               .failed_at = now,
               .retry_after = failure.retry_after.value_or(Time()),
               .settings = std::move(settings)};
  next.retry_at =
      now + (is_refusal ? long_wait(next.refusals) : doubled(waits, next.failures - next.refusals));
  return next;
}

void Backoff::hurry_for(Time expiry, Period shortest) {
  retry_at = std::min(retry_at, failed_at + std::max((expiry - failed_at) / 2, shortest));
}

Time Backoff::ends_at(Time now, std::string_view current_settings) const {
  const bool applies = current_settings == settings && now + kClockTolerance >= failed_at;
  return std::max(applies ? retry_at : Time(), demanded_until(now));
}

Renewal Renewal::successor(const Certificate* replaced, Time now) const {
  const bool was_hasty = replaced != nullptr && wanted_at(*replaced) <= now &&
                         wanted_at(*replaced) - obtained_at <
                             std::min<Period>(1h, (replaced->summary.not_after - obtained_at) / 3);
  return {.obtained_at = now, .hasty_renewals = was_hasty ? hasty_renewals + 1 : 0};
}

// The last tenth of the life is kept for retries, whatever the authority suggests.
void Renewal::take_suggestion(const Window& suggested, const Certificate& certificate, uint64_t random) {
  if (window == suggested || suggested.start >= certificate.summary.not_after) return;
  window = suggested;
  const auto length = static_cast<uint64_t>((suggested.end - suggested.start).count());
  chosen = std::min<Time>(suggested.start + Period(random % std::max<uint64_t>(length, 1)),
                          certificate.summary.not_after - certificate.life() / 10);
}

// A new certificate may be asked about more often than once a minute, since some last only minutes.
void Renewal::schedule_check(Time now, std::optional<Time> retry_after, Period otherwise) {
  const Period shortest = std::clamp<Period>((now - obtained_at) / 4, 2s, 1min);
  check_at = now + std::clamp<Period>(retry_after ? *retry_after - now : otherwise, shortest, kRarestCheck);
}

// A check that is further off than any that is ever scheduled shows that the clock was wrong.
Time Renewal::next_check(Time now) const {
  return check_at > now + kRarestCheck + 1h ? now : std::max(check_at, now);
}

Time Renewal::wanted_at(const Certificate& certificate) const {
  return window ? chosen : certificate.summary.not_after - certificate.life() / 3;
}

Time Renewal::due_at(const Certificate& certificate) const {
  const Period usable = certificate.summary.not_after - obtained_at;
  return std::max(wanted_at(certificate), obtained_at + std::min(long_wait(hasty_renewals), usable * 2 / 3));
}

}  // namespace proxyd::manager
