#include "services/balance/sizing/capacity_estimator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "config/config.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr double kFirstLimit = config::Slots::kFirstAutomatic;

// A request may wait inside the server for this share of the unloaded latency, which keeps every thread busy
// though the estimate is rough.
constexpr double kAllowedWait = 0.6;
// A shorter wait cannot be told from the jitter of a busy machine.
constexpr Seconds kShortestAllowedWait = 2ms;

// These are multiples of the allowed wait.
constexpr double kSlightWait = 0.2;
constexpr double kNoticeableWait = 0.4;
constexpr double kLongWait = 1.5;
constexpr double kPlainWait = 5;  // one round of this is enough

// Fewer requests than this in a server's own queue do no harm.
constexpr double kHarmlessBacklog = 3;

// A probe's concurrency, as a share of the capacity.
constexpr double kProbeDepth = 0.8;
constexpr Duration kShortestProbePeriod = 4s;
constexpr int kLatenciesBetweenProbes = 32;
constexpr uint32_t kRoundsBeforeSecondProbe = 3;
constexpr uint32_t kDoubts = 2;
constexpr Duration kSlowStart = 100ms;
constexpr uint32_t kCalmRoundsToReopen = 4;
// Slow requests that have taken most threads have given them back after this long.
constexpr Duration kLastingSlowness = 3s;

// About twice the standard error of the difference between two rounds' latencies.
Seconds noise_between(const Round& one, const Round& other) {
  const auto [narrow, wide] = std::minmax({one.latency.spread(), other.latency.spread()});
  // A spread that has grown much is itself a difference.
  const Seconds spread = std::min(wide, 2 * narrow + std::min(one.latency.mean(), other.latency.mean()) / 4);
  const auto share = [](const Round& round) { return 1.0 / std::min(round.answers, LatencySampler::kKept); };
  return 2 * spread * std::sqrt(share(one) + share(other));
}

}  // namespace

void CapacityEstimator::reset() {
  *this = {};
  limit_ = kFirstLimit;
}

void CapacityEstimator::set_limit(double limit) {
  // This also turns NaN into 1. A round that a dying worker left half written could give one.
  limit_ = limit >= 1 ? std::min<double>(limit, config::kLongestQueue) : 1;
}

void CapacityEstimator::reopen() {
  if (is_probing()) set_limit(limit_before_probe_);
  phase_ = Phase::open;
  streak_ = 0;
}

void CapacityEstimator::take(const Round& round, const Conditions& conditions) {
  latency_ = round.latency.median();
  if (!has_round()) {
    baseline_ = round;
    // So many requests may have met a backlog, and only a probe can tell.
    if (round.concurrency > 3 * kFirstLimit) {
      doubts_ = kDoubts;
      begin_probe(round, Phase::checking);
      if (conditions.early_latency < kSlowLatency) set_limit(kFirstLimit);
      return;
    }
    // The first answers were long in coming, as they are when a server is still starting.
    if (latency_ > kSlowStart && limit_ > 3 * kFirstLimit) doubts_ = kDoubts;
  }
  const Reading reading = read(round);
  if (reading.wait < kNoticeableWait) slow_since_ = {};
  if (reading.wait < kLongWait && !is_probing())
    usual_throughput_ = std::max(round.throughput, usual_throughput_ * 0.9);
  switch (phase_) {
    case Phase::open: return take_while_open(round, reading, conditions);
    case Phase::tracking: return take_while_tracking(round, reading);
    case Phase::checking_upwards: return take_upward_probe(round);
    default: return take_probe(round, reading, conditions);
  }
}

CapacityEstimator::Reading CapacityEstimator::read(const Round& round) const {
  const Seconds wait = round.latency.excess_over(baseline_.latency);
  const Seconds unloaded = std::min(baseline_.latency.mean(), round.latency.mean());
  const Seconds allowed = std::max(unloaded * kAllowedWait, kShortestAllowedWait);
  const double throughput = round.concurrency / (unloaded + std::max(wait, Seconds())).count();
  return {.wait = wait / allowed,
          .noise = noise_between(round, baseline_) / allowed,
          .capacity = throughput * unloaded.count(),
          .limit = std::min(throughput * (unloaded + allowed).count(), 2 * round.concurrency)};
}

void CapacityEstimator::blend_into_baseline(const Round& round, double share) {
  baseline_.latency.approach(round.latency, share);
  baseline_.answers = std::max(baseline_.answers, round.answers);
}

void CapacityEstimator::take_while_open(const Round& round, const Reading& reading,
                                        const Conditions& conditions) {
  const double sure_wait = reading.wait - reading.noise;
  const bool has_backlog = sure_wait > kLongWait && round.concurrency - reading.capacity >= kHarmlessBacklog;
  const bool has_grown = round.concurrency > baseline_.concurrency + 0.5;
  if (has_backlog || (round.was_full && has_grown && sure_wait > kNoticeableWait)) {
    // One slow round may be chance. The probe would then find latency lower, and take that for its own work.
    if (++streak_ < 2 && sure_wait < (latency_ > kSlowLatency ? kLongWait : kPlainWait)) return;
    begin_probe(round, Phase::checking);
    // More requests tell as much as fewer, and starve nobody if the requests have only become slow.
    if (round.was_full && has_slowed(round) && !conditions.has_slow_requests) {
      phase_ = Phase::checking_upwards;
      set_limit(std::max(limit_before_probe_, 2 * round.concurrency));
    }
    return;
  }
  streak_ = 0;
  if (round.concurrency > 2 * baseline_.concurrency && std::abs(reading.wait) < kSlightWait) doubts_ = 0;
  // A baseline that is too high would hide a queue for good, if the limit no longer holds anything back. One
  // from a few slow answers would let the limit double for too long.
  const bool is_thin = baseline_.concurrency <= kFirstLimit && baseline_.answers <= kFirstLimit;
  rounds_until_probe_ -= std::min(rounds_until_probe_, 1U);
  if (doubts_ > 0 && rounds_until_probe_ == 0 &&
      (!round.was_full || limit_ >= conditions.ceiling || is_thin) && round.concurrency > 2 * kFirstLimit) {
    --doubts_;
    return begin_probe(round, Phase::checking);
  }
  // The baseline may rise only at a concurrency that is known to be harmless, or it would creep up with the
  // load.
  const bool is_quicker = reading.wait < -reading.noise;
  if (is_quicker || (!has_grown && !conditions.has_slow_requests))
    blend_into_baseline(round, is_quicker ? 0.6 : 0.3);
  if (is_quicker) baseline_.concurrency = round.concurrency;
  if (round.was_full) set_limit(std::max(limit_, 2 * round.concurrency));
}

void CapacityEstimator::take_while_tracking(const Round& round, const Reading& reading) {
  rounds_until_probe_ -= std::min(rounds_until_probe_, 1U);
  const bool is_long = reading.wait - reading.noise / 2 > kLongWait;
  const bool stays_long = std::exchange(had_long_wait_, is_long) && is_long;
  // A baseline that is too high hides a queue.
  if (round.was_full && reading.wait + reading.noise < -kNoticeableWait) {
    baseline_ = round;
    harmless_concurrency_ = 0;
    return begin_probe(round, Phase::probing);
  }
  if (reading.wait < kNoticeableWait) {
    if (round.was_full) set_limit(std::max(limit_, reading.limit));
    streak_ += latency_ > kSlowLatency ? kCalmRoundsToReopen : 1;
    if (streak_ >= kCalmRoundsToReopen) reopen();
    return;
  }
  streak_ = 0;
  before_probe_ = round;
  if (stays_long || (is_long && latency_ > kSlowLatency)) return begin_probe(round, Phase::probing);
  if (is_long) return set_limit(std::min(limit_, std::max(reading.limit, round.concurrency / 2)));
  capacity_ += (reading.capacity - capacity_) / 4;
  if (round.was_full || reading.limit < limit_)
    set_limit(limit_ + (reading.limit - limit_) / (2 + reading.noise));
}

// More load never lowers throughput so far. The requests have more likely become slow, and a deep cut would
// starve them.
bool CapacityEstimator::has_slowed(const Round& round) const {
  return round.throughput < usual_throughput_ / 2;
}

void CapacityEstimator::take_upward_probe(const Round& round) {
  const double growth = round.concurrency / before_probe_.concurrency - 1;
  const double rise =
      round.latency.excess_over(before_probe_.latency) / Seconds(before_probe_.latency.mean());
  if (growth < 0.3 || rise > growth / 3) return begin_probe(round, Phase::checking);
  baseline_ = round;
  doubts_ = kDoubts;
  rounds_until_probe_ = kRoundsBeforeSecondProbe;
  limit_before_probe_ = round.was_full ? 2 * limit_ : limit_;
  reopen();
}

// Daemons that share a server must probe together, or each would take the others' requests for the server's
// own slowness. So regular probes begin at round times of the wall clock.
bool CapacityEstimator::probe_if_due(Duration date) {
  const Duration last = std::exchange(last_date_, date);
  if (phase_ != Phase::tracking || streak_ > 0 || rounds_until_probe_ > 0) return false;
  const auto latencies_per_period =
      static_cast<uint64_t>(kLatenciesBetweenProbes * baseline_.latency.median() / kShortestProbePeriod);
  const Duration period = kShortestProbePeriod * std::bit_ceil(latencies_per_period + 1);
  if (date / period == last / period || date - last > period / 8) return false;
  begin_probe(before_probe_, Phase::probing);
  return true;
}

void CapacityEstimator::begin_probe(const Round& round, Phase phase) {
  limit_before_probe_ = limit_;
  phase_ = phase;
  before_probe_ = round;
  had_long_wait_ = is_second_step_ = false;
  const double half = round.concurrency / 2;
  double lowest = std::min(half, kFirstLimit / 2);
  if (latency_ > kSlowLatency) lowest = std::max(lowest, half / 3);
  if (has_slowed(round)) lowest = half;
  set_limit(std::round(std::clamp(kProbeDepth * read(round).capacity, lowest, half)));
}

void CapacityEstimator::take_probe(const Round& round, const Reading& reading, const Conditions& conditions) {
  const Seconds latency_before = before_probe_.latency.mean();
  const double cut = 1 - round.concurrency / before_probe_.concurrency;
  const double fall = before_probe_.latency.excess_over(round.latency) / latency_before;
  const double noise = noise_between(round, before_probe_) / latency_before;
  const bool had_queue = fall > std::max({cut / 4, noise * (phase_ == Phase::checking ? 0.8 : 0.5), 0.05});
  // Another probe would cost a small server much of its capacity, so that needs plainer reasons.
  const double caution = round.concurrency <= kFirstLimit / 2 + 0.5 ? 1.5 : 1;
  const bool is_as_expected = std::abs(reading.wait) < kSlightWait + reading.noise * caution;
  const bool is_slower = !is_as_expected && reading.wait > 0;

  // A moment ago, more requests were quicker. So others have the server busy, and the baseline stands.
  if (is_slower && is_second_step_) return track(read(before_probe_).capacity, limit_before_probe_);

  // Latency that is the same at two concurrencies has no wait in it.
  const auto [lower, higher] = std::minmax(round.concurrency, baseline_.concurrency);
  if (is_as_expected && lower < higher * 0.7 && std::abs(reading.wait) < kSlightWait)
    harmless_concurrency_ = higher;
  if (reading.wait < -kSlightWait) harmless_concurrency_ = 0;
  // A server that is saturated at both concurrencies loses no throughput, so its latency falls by the cut.
  const bool may_have_queue = is_as_expected ? fall - noise * (caution - 1) > cut * 0.8 &&
                                                   round.concurrency > harmless_concurrency_ * 1.3
                                             : fall > cut * 0.6;
  const bool goes_deeper = had_queue && may_have_queue && limit_ > conditions.floor && round.was_full;

  if (is_as_expected) {
    if (round.concurrency < 1.5 * kFirstLimit) doubts_ = 0;
    blend_into_baseline(round, 0.5);
    baseline_.concurrency = round.concurrency;
  } else if (!is_slower || (!goes_deeper && believes_slowness(round, conditions))) {
    baseline_ = round;
    if (is_slower) doubts_ = kDoubts;
  }
  if (goes_deeper) {
    begin_probe(round, Phase::probing);
    is_second_step_ = !is_slower;
    limit_before_probe_ = read(round).limit;
    if (!is_as_expected && !is_slower && limit_ > 2 * kFirstLimit) set_limit(limit_ / 2);
    return;
  }
  const bool was_checking = phase_ == Phase::checking;
  if (!had_queue && (was_checking || is_slower)) {
    rounds_until_probe_ = kRoundsBeforeSecondProbe;
    return reopen();
  }
  const Reading saturated = read(before_probe_);
  track(saturated.capacity, saturated.limit);
  streak_ = had_queue ? 0 : 1;
}

void CapacityEstimator::track(double capacity, double limit) {
  phase_ = Phase::tracking;
  streak_ = 0;
  rounds_until_probe_ = 1;
  capacity_ = capacity;
  set_limit(limit);
}

// Slow requests can have most of the threads for a while, and then the others wait however few they are. But
// some of them are still quick then.
bool CapacityEstimator::believes_slowness(const Round& round, const Conditions& conditions) {
  if (slow_since_ == Instant()) slow_since_ = conditions.now;
  const Duration quicker = round.latency.deciles[1];
  const bool are_all_slow =
      quicker > std::max(3 * baseline_.latency.deciles[1], round.latency.deciles[6] / 8);
  return !conditions.has_slow_requests || (are_all_slow && !conditions.has_stuck_requests) ||
         conditions.now - slow_since_ >= kLastingSlowness;
}

}  // namespace proxyd::balance
