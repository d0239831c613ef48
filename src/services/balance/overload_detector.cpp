#include "services/balance/overload_detector.h"

#include <algorithm>

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

// Overload begins at eight departures beyond a rate of one per eight turns.
constexpr int32_t kDepartureScore = 8;
constexpr int32_t kOverloadScore = 8 * kDepartureScore;

// The patience estimate is raised at three wasted turns beyond a rate of one per sixteen turns.
constexpr int32_t kWasteScore = 16;
constexpr int32_t kMostWasteScore = 3 * kWasteScore;

constexpr Duration kShortestOverload = 1s;
constexpr Duration kShortestTimeToRetest = 4s;

// The estimate rises faster than it falls, so that it stays near the top of a spread of patiences.
constexpr int kRiseDivisor = 4;
constexpr int kFallDivisor = 64;

}  // namespace

void OverloadDetector::note_turn() {
  if (score_ > 0) --score_;
  if (waste_score_ > 0) --waste_score_;
}

// Raises the minimum patience. Otherwise a minority of clients that wait longer than the estimate, and then
// leave anyway, would be taken for clients that stay.
void OverloadDetector::note_wasted_turn(Duration waited, Instant now) {
  waste_score_ += kWasteScore;
  if (waste_score_ < kMostWasteScore) return;
  waste_score_ = 0;
  least_patience_ = now < least_patience_until_ ? std::max(least_patience_, waited) : waited;
  least_patience_until_ = now + std::max(kShortestTimeToRetest, 4 * least_patience_);
}

// Newest first starves the oldest waiters, so their departures do not prove that it is still needed. Only a
// backlog that oldest first could not clear in time proves that. Without such proof, oldest first is retried
// periodically.
void OverloadDetector::note_departure(const Loss& loss, Instant now) {
  if (retest_at_ != Instant() && overloaded_until_ == retest_at_ && now >= retest_at_) {
    retest_at_ = {};
    score_ = -kOverloadScore;  // starved waiters are served first, and some will leave anyway
  }
  if (loss.had_slot && now < overloaded_until_ && loss.waited > patience_) note_wasted_turn(loss.waited, now);
  const Duration error = loss.waited - patience_;
  patience_ += score_ <= 0 ? error : error / (error > Duration() ? kRiseDivisor : kFallDivisor);
  score_ = std::min(score_ + kDepartureScore, 2 * kOverloadScore);
  if (score_ < kOverloadScore) return;
  const bool is_proof = uint64_t{loss.backlog} * 4 > uint64_t{loss.turns} * 3;
  if (is_proof || now >= overloaded_until_) retest_at_ = now + std::max(kShortestTimeToRetest, 2 * patience_);
  overloaded_until_ = std::min(now + std::max(kShortestOverload, patience_ / 4), retest_at_);
}

void OverloadDetector::note_timeout(const Loss& loss, Instant now) {
  turns_per_timeout_ = loss.turns;
  timeout_ = loss.waited;
  timed_out_at_ = now;
}

Duration OverloadDetector::patience(uint32_t backlog, Instant now) const {
  if (now < overloaded_until_)
    return now < least_patience_until_ ? std::max(patience_, least_patience_) : patience_;
  // A backlog that oldest first would clear within the timeout is not an overload, even if some waiters have
  // timed out.
  return now < timed_out_at_ + kShortestOverload && backlog > turns_per_timeout_ ? timeout_ : Duration();
}

}  // namespace proxyd::balance
