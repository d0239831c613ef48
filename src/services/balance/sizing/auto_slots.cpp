#include "services/balance/sizing/auto_slots.h"

#include <algorithm>
#include <cmath>

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestMargin = 80ms;
constexpr Duration kShortestSilence = 20ms;
constexpr Duration kLongestFastError = 20ms;
constexpr Duration kTimeWithoutSuccess = 1s;
constexpr Duration kShortestGrowthStep = 75ms;
// Growth by the clock must reach any limit within the queue's timeout.
constexpr int kGrowthStepsPerTimeout = 32;
constexpr Duration kLongestTimeToGrow = 10s;
constexpr Duration kEvidenceLifetime = 5s;
// Waiting workers call on_demand() more often than this, so a longer gap means that no request waited.
constexpr Duration kGapInDemand = 100ms;
constexpr uint32_t kEarlyAnswers = 8;
constexpr uint32_t kManyActive = 12;

}  // namespace

void AutoSlots::attach(uint32_t serial) {
  if (serial_ == serial) return;
  *this = {};
  estimator_.reset();
  publish(serial_, serial);
}

uint32_t AutoSlots::limit() const { return static_cast<uint32_t>(std::lround(estimator_.limit())); }

bool AutoSlots::has_counted_stuck(Instant now) const {
  return stuck_watch_.has_proof(now) && thread_count_.has_many_stuck() && thread_count_.working();
}

// Rounds say little about a server whose threads slow requests keep taking, but those requests show how many
// threads it has.
std::optional<uint32_t> AutoSlots::counted_threads(Instant now) const {
  const std::optional<uint32_t> working = thread_count_.working();
  if (working && has_counted_stuck(now)) return *working + 1;
  const uint32_t slow = std::max(working.value_or(0), scouts_.most_parked());
  return stalls_.stalls_by_parked(now) > 0 && slow > 0 ? std::optional(slow + 1) : std::nullopt;
}

uint32_t AutoSlots::ceiling(Instant now) const {
  const std::optional<uint32_t> threads = counted_threads(now);
  return threads ? *threads * 7 / 5 + 1 + std::min(scouts_.count(), 2U) : config::kLongestQueue;
}

uint32_t AutoSlots::slots(uint32_t in_use, const Context& context) const {
  const uint32_t inactive = in_use - std::min(requests_.active(), in_use);
  const uint32_t slots = std::min(limit() + scouts_.count() + inactive, ceiling(context.now));
  return std::clamp(has_pass_ ? std::max(slots, in_use + 1) : slots, context.settings.slots.min,
                    context.settings.slots.max);
}

std::optional<uint32_t> AutoSlots::capacity(Instant now) const {
  if (const std::optional<uint32_t> threads = counted_threads(now); threads && keeps_filling(now))
    return threads;
  if (estimator_.capacity() == 0) return std::nullopt;
  return std::max(static_cast<uint32_t>(std::lround(estimator_.capacity())) + requests_.parked(), 1U);
}

Duration AutoSlots::late_after(Instant now) const {
  if (!estimator_.has_round() || (estimator_.is_open() && !has_demand(now))) return {};
  return estimator_.latency() * 7 / 5 + 2ms;
}

bool AutoSlots::keeps_filling(Instant now) const {
  return stalls_.stalls_by_parked(now) > 1 || has_counted_stuck(now);
}

bool AutoSlots::has_demand(Instant now) const { return now - last_demand_ <= kGapInDemand; }

// Most requests take no longer than this on an idle server. It is zero before the first answer.
Duration AutoSlots::unloaded_latency() const {
  if (!estimator_.has_round()) return 2 * early_latency_;
  return std::min(estimator_.unloaded().deciles[6], 2 * estimator_.unloaded().median());
}

Duration AutoSlots::usual_latency() const {
  return std::clamp(estimator_.latency(), unloaded_latency(), 2 * unloaded_latency());
}

// Parking the tail of ordinary requests would make the server look quicker than it is. The first answers are
// the quickest, so they need a wider margin.
Duration AutoSlots::overtaking_margin() const {
  return std::max(4 * usual_latency(), estimator_.has_round() ? kShortestMargin : 4 * kShortestMargin);
}

Duration AutoSlots::shortest_silence() const { return std::max(2 * usual_latency(), kShortestSilence); }

Scouts::Situation AutoSlots::situation(const Context& context) const {
  const bool exceed_threads = threads_ > 0 && requests_.parked() > 2 * threads_ + 4;
  return {
      .latency = usual_latency(),
      .margin = shortest_silence(),
      .queue_timeout = context.settings.queue_timeout,
      .limit = limit(),
      .parked = requests_.parked(),
      .has_both_kinds = std::min(requests_.quick_active(), requests_.active() - requests_.quick_active()) > 1,
      .parked_hold_no_threads = exceed_threads && stalls_.recent_stalls(context.now) == 0,
      .now = context.now};
}

void AutoSlots::on_grant(RecordIndex index, const Context& context) {
  if (requests_.active() == 0) scouts_.note_first_request(context.now);
  SlotRecord& record = context.records[index];
  record.waited = std::chrono::duration_cast<decltype(record.waited)>(context.now - record.since);
  record.concurrency = static_cast<uint16_t>(std::min<uint32_t>(requests_.active() + 1, UINT16_MAX));
  record.round = meter_.join(context.now);
  record.activity = Activity::active;
  record.has_quick_target = quick_targets_.contains(record.slot_request.target, context.now);
  thread_count_.note_grant(record.has_quick_target);
  if (std::exchange(has_pass_, false)) follows_pass_ = true;
  requests_.add(context.records, index);
}

void AutoSlots::on_release(RecordIndex index, const SlotUse& use, const Context& context) {
  const SlotRecord& record = context.records[index];
  requests_.remove(context.records, index);
  const Duration stay = context.now - record.granted_at();
  if (stuck_watch_.note_end(record.has_quick_target, record.slot_request.fair_key, stay, overtaking_margin(),
                            context.now) == StuckWatch::Verdict::slow_itself)
    quick_targets_.note_erratic(record.slot_request.target, context.now);
  if (record.activity == Activity::parked) {
    if (stay > 3 * overtaking_margin()) requests_.note_slow_end();
    stalls_.note_parked_end(context.now);
    return;
  }
  // Two readings of the clock in one turn of a loop are equal.
  const Duration latency = std::max<Duration>(context.now - use.began, 1us);
  if (use.result == SlotUse::Result::answered) last_success_ = context.now;
  // An error may have done no work, so it is measured only if it was slow and there is nothing better.
  const bool is_telling_error = latency >= std::max(unloaded_latency() / 8, kLongestFastError) &&
                                context.now - last_success_ > kTimeWithoutSuccess;
  if (use.result == SlotUse::Result::other ||
      (use.result == SlotUse::Result::answered_with_error && !is_telling_error))
    return meter_.drop(record.round, std::min(stay, overtaking_margin()));
  meter_.add(record.round, latency, record.concurrency, context.now);
  if (use.result != SlotUse::Result::timed_out) on_answer(record, latency, context);
  // A round may take long, as when a backlog from before a probe must clear first.
  if (requests_.active() >= limit() || has_demand(context.now)) last_evidence_ = context.now;
  if (const std::optional<Round> round = meter_.take(context.now)) take(*round, context);
}

void AutoSlots::on_answer(const SlotRecord& record, Duration latency, const Context& context) {
  if (early_answers_ == 0 || (early_answers_ < kEarlyAnswers && latency <= overtaking_margin()))
    early_latency_ += (latency - early_latency_) / std::min(++early_answers_, 3U);
  slowed_.note(latency > (estimator_.has_round() ? unloaded_latency() : early_latency_) * 3 / 2 + 2ms);
  if (latency <= overtaking_margin()) {
    quick_targets_.note_quick_answer(record.slot_request.target, context.now);
    last_quick_answer_ = context.now;
    stuck_watch_.note_quick_answer(record.slot_request.fair_key, context.now);
    if (!has_demand(context.now)) stuck_watch_.note_ease(context.now);
    thread_count_.note_answer(std::min(latency, 2 * unloaded_latency()), context.now);
  }
  park_overtaken(record, latency, context);
  thread_count_.note_late(requests_.parked(), requests_.quick_parked(), context.now);
  const Scouts::Situation now = situation(context);
  watch_for_stall(latency, context.now);
  scouts_.note_answer(latency, now);
  if (latency <= overtaking_margin()) scouts_.recall();
}

// A server with a backlog may take its requests out of order, and then overtaking proves nothing.
void AutoSlots::park_overtaken(const SlotRecord& record, Duration latency, const Context& context) {
  const Duration margin = overtaking_margin();
  overdue_.note(latency > margin);
  if (latency > margin && context.now - stalls_.last_answer() > margin) overdue_.note_all_late();
  if (overdue_.late() > 2 && requests_.active() > config::Slots::kFirstAutomatic / 2) {
    // A few more such answers would settle it.
    if (latency <= margin && std::exchange(follows_pass_, false)) has_pass_ = true;
    return;
  }
  const uint32_t parked = requests_.park_sent_before(record.granted_at() - margin, context.records, meter_);
  // The limit may have risen for these requests, which no longer count against it.
  const double returned = std::min<double>(parked, std::floor(blind_growth_));
  blind_growth_ -= returned;
  estimator_.set_limit(estimator_.limit() - returned);
}

void AutoSlots::watch_for_stall(Duration latency, Instant now) {
  const Duration shortest = has_demand(now) ? 4 * std::min(unloaded_latency(), 2 * early_latency_) : kForever;
  const StallWatch::Event event = stalls_.note_answer(latency, shortest, now);
  if (event == StallWatch::Event::silence_ended) has_stalled_ = true;
  if (event != StallWatch::Event::stall_proved || unloaded_latency() <= StallWatch::kContrast * latency)
    return;
  // What was taken for the unloaded latency was a stall.
  estimator_.reset();
  meter_.begin();
  early_latency_ = latency;
}

void AutoSlots::take(const Round& round, const Context& context) {
  last_evidence_ = last_growth_ = context.now;
  const bool keeps_stalling = stalls_.recent_stalls(context.now) > 0;
  const bool has_churn = requests_.take_churn() >= std::max(1.0, round.concurrency / 8);
  // While slow requests have every thread, the others wait however few they are. That would fool a probe.
  if (std::exchange(has_stalled_, false) && keeps_stalling && round.latency.deciles[6] > overtaking_margin())
    return;

  // Scouts that stayed for a whole round become part of the limit, for the estimator to judge.
  const double with_scouts = std::min<double>(limit() + scouts_.count(), round.concurrency);
  estimator_.set_limit(std::max(estimator_.limit(), with_scouts));
  scouts_.recall();
  const config::Slots& bounds = context.settings.slots;
  const uint32_t parked = requests_.parked();
  estimator_.take(round, {.floor = bounds.min > parked ? bounds.min - parked : 1,
                          .ceiling = bounds.max,
                          .has_slow_requests = keeps_stalling || has_churn,
                          .has_stuck_requests = keeps_stalling || stuck_watch_.has_proof(context.now),
                          .early_latency = early_latency_,
                          .now = context.now});
  estimator_.set_limit(std::min<double>(estimator_.limit(), bounds.max));
  meter_.set_thorough(!estimator_.is_open() &&
                      estimator_.unloaded().spread() > estimator_.unloaded().median() / 2);
  proved_limit_ = std::min(estimator_.limit(), round.concurrency * 1.5);
  if (!estimator_.is_open()) blind_growth_ = 0;
  if (estimator_.is_saturated()) last_saturated_ = context.now;
  if (!keeps_stalling) early_latency_ += (unloaded_latency() - early_latency_) / 64;
  if (estimator_.is_saturated() && parked <= estimator_.capacity() / 4)
    threads_ = estimator_.capacity() + parked;
}

void AutoSlots::on_demand(const Context& context) {
  if (!has_demand(context.now)) last_growth_ = context.now;
  last_demand_ = context.now;
  meter_.note_full();
  // In a silence nothing is overtaken, though every request is late.
  if (context.now - stalls_.last_answer() > 2 * overtaking_margin()) {
    thread_count_.note_late(requests_.parked() + requests_.active(),
                            requests_.quick_parked() + requests_.quick_active(), context.now);
  }
  expire_evidence(context.now);
  if (estimator_.probe_if_due(context.now.time_since_epoch() + context.wall_clock_offset)) meter_.begin();
  // The limit may have been cut to below the number of long polls that are still taken for active.
  if (early_answers_ > 0 && scouts_.on_demand(situation(context)) &&
      requests_.active() >= limit() + scouts_.count())
    has_pass_ = stalls_.recent_stalls(context.now) == 0;
  if (estimator_.is_open()) grow_if_due(context);
  estimator_.set_limit(std::min<double>(estimator_.limit(), ceiling(context.now)));
}

bool AutoSlots::wants_quick_scout(Instant now) {
  const uint32_t active = requests_.active();
  // One more request would lengthen a small backlog much. Some polls may have a quick target.
  if (active < config::Slots::kFirstAutomatic ||
      requests_.quick_active() > (active < kManyActive ? 0 : active / 2))
    return false;
  if (now - std::max(last_quick_answer_, last_quick_scout_) < shortest_silence()) return false;
  last_quick_scout_ = now;
  return true;
}

void AutoSlots::expire_evidence(Instant now) {
  if (estimator_.is_open() || now - last_evidence_ < kEvidenceLifetime + 6 * usual_latency()) return;
  estimator_.reopen();
  meter_.begin();
}

bool AutoSlots::shows_queue() const { return slowed_.late() > 4 || estimator_.is_suspicious(); }

// Long polls and slow endpoints complete no round before the requests behind them time out. So without a sign
// of a queue, the limit also grows by the clock.
void AutoSlots::grow_if_due(const Context& context) {
  const Duration longest =
      std::min(context.settings.queue_timeout, kLongestTimeToGrow) / kGrowthStepsPerTimeout;
  if (context.now - last_growth_ < std::min(std::max(usual_latency(), kShortestGrowthStep), longest)) return;
  const bool has_answer = stalls_.last_answer() > std::exchange(last_growth_, context.now);

  const Scouts::Situation now = situation(context);
  if (shows_queue() && scouts_.is_patient(now)) return;
  const bool fell_silent_while_busy = requests_.parked() > 0 || has_stalled_ ||
                                      requests_.has_one_sent_before(stalls_.last_answer(), context.records);
  if (fell_silent_while_busy && scouts_.is_holding_back(now)) return;
  // While answers come, the limit runs ahead of the rounds only as far as their length calls for.
  const double lead = 2 + std::pow(2 * std::chrono::duration<double>(usual_latency()).count(), 2);
  const bool is_answering = context.now - stalls_.last_answer() < now.margin;
  if (is_answering && estimator_.has_round() && estimator_.limit() > lead * proved_limit_) return;

  const double room = std::max(context.settings.slots.max - estimator_.limit(), 0.0);
  const double growth = std::min({std::max(estimator_.limit() / 4, 2.0), context.waiting + 1.0, room});
  estimator_.set_limit(estimator_.limit() + growth);
  if (!has_answer) blind_growth_ += growth;
  // The first round is the baseline, so it should have few requests at once.
  if (early_answers_ == 0) meter_.close(context.now);
}

bool AutoSlots::make_room(const Context& context) {
  // The backlog of an overload that has only just seemed to end would flood the server.
  const bool was_saturated = context.now - last_saturated_ <
                             kEvidenceLifetime + std::min(context.settings.queue_timeout, kLongestTimeToGrow);
  if (!estimator_.is_open() || was_saturated || shows_queue() || stalls_.recent_stalls(context.now) > 0)
    return false;
  estimator_.set_limit(estimator_.limit() + 1);
  ++blind_growth_;
  return true;
}

void AutoSlots::clear_records() {
  requests_.clear();
  meter_.begin();
}

}  // namespace proxyd::balance
