#include "services/balance/sizing/scouts.h"

#include "config/config.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

// How long slow requests are assumed to take, until some have been seen to take longer.
constexpr Duration kSlowRequest = 2500ms;
// After this many answers, slow requests would have shown themselves.
constexpr uint32_t kAnswersToKnowTraffic = 100;
constexpr Duration kMemoryOfPolls = 30s;
constexpr uint32_t kMostLoneScouts = 3;

}  // namespace

void Scouts::note_answer(Duration latency, const Situation& situation) {
  answers_ = std::min(answers_ + 1, kAnswersToKnowTraffic);
  const Duration silence = situation.now - silent_since_;
  // Scouts found room after a silence that slow requests could not explain.
  if (count_ > 0 && silence > std::max(patience(situation), kSlowRequest) && latency <= situation.margin)
    expects_polls_until_ = situation.now + kMemoryOfPolls;
  silent_since_ = situation.now;
  most_parked_.note(situation.parked, situation.now);
  most_parked_lately_.note(situation.parked, situation.now);
  longest_answer_.note(latency, situation.now);
}

uint32_t Scouts::proved_room(const Situation& situation) const {
  return std::max(most_parked_.value(), situation.parked) - situation.parked;
}

Duration Scouts::patience(const Situation& situation) const {
  if (situation.parked_hold_no_threads || situation.now < expects_polls_until_) return {};
  const bool may_have_slow_requests =
      situation.parked > 0 || situation.has_both_kinds || answers_ < kAnswersToKnowTraffic;
  return std::min(
      std::max(longest_answer_.value() * 3 / 2, may_have_slow_requests ? kSlowRequest : Duration()),
      situation.queue_timeout / 2);
}

bool Scouts::is_patient(const Situation& situation) const {
  return situation.now - silent_since_ < std::max(patience(situation), situation.margin);
}

bool Scouts::is_holding_back(const Situation& situation) const {
  const Duration silence = situation.now - silent_since_;
  return silence >= situation.margin && silence < patience(situation);
}

bool Scouts::on_demand(const Situation& situation) {
  const Duration silence = situation.now - silent_since_;
  if (silence < situation.margin || situation.now - last_sent_ < situation.latency) return false;
  const uint32_t room = proved_room(situation);
  uint32_t most = config::kLongestQueue;
  if (is_holding_back(situation)) {
    // Each lone scout waits four times as long as the last.
    uint32_t lone = 1;
    while (lone < kMostLoneScouts && silence >= situation.margin * (1U << (2 * lone))) ++lone;
    most = room + std::max((room + situation.parked) / 4, lone);
  }
  // At this pace, few are on their way when the first one is answered.
  const uint32_t before = count_;
  count_ = std::max(count_,
                    std::min(count_ + std::max(situation.limit, count_ < room ? count_ : count_ / 4), most));
  last_sent_ = situation.now;
  return count_ > before;
}

}  // namespace proxyd::balance
