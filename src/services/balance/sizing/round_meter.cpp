#include "services/balance/sizing/round_meter.h"

#include <algorithm>

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kFewestAnswers = 4;

// A round closes at the first of these that it meets, since a slow server gives few answers and must still be
// followed.
constexpr std::array<std::pair<Duration, uint32_t>, 4> kTimesAndMembers{
    {{50ms, 96}, {250ms, 24}, {1s, 12}, {2s, 6}}};

}  // namespace

void RoundMeter::begin() {
  ++rounds_;
  members_ = all_answers_ = 0;
  is_closed_ = was_full_ = false;
  first_sent_at_ = {};
  total_concurrency_ = 0;
  latencies_.clear();
}

bool RoundMeter::has_enough_members(Instant now) const {
  return std::ranges::any_of(kTimesAndMembers, [&](const auto& enough) {
    return now - first_sent_at_ >= enough.first && members_ >= enough.second;
  });
}

RoundMeter::Tag RoundMeter::join(Instant now) {
  is_closed_ = is_closed_ || has_enough_members(now);
  if (is_closed_) return 0;
  if (first_sent_at_ == Instant()) first_sent_at_ = now;
  ++members_;
  return tag();
}

void RoundMeter::add(Tag tag, Duration latency, uint32_t concurrency) {
  ++all_answers_;
  if (tag != this->tag()) return;
  latencies_.add(latency);
  total_concurrency_ += concurrency;
}

void RoundMeter::drop(Tag tag) {
  if (tag == this->tag() && members_ > latencies_.count()) --members_;
}

std::optional<Round> RoundMeter::take(Instant now) {
  const uint32_t answers = latencies_.count();
  is_closed_ = is_closed_ || has_enough_members(now);
  if (!is_closed_ || uint64_t{answers} * 10 < uint64_t{members_} * 9) return std::nullopt;
  if (answers < kFewestAnswers) {
    is_closed_ = false;
    return std::nullopt;
  }
  const Round round{latencies_.profile(std::max(members_, answers)),
                    std::max(static_cast<double>(total_concurrency_) / answers, 1.0),
                    all_answers_ / std::chrono::duration<double>(now - first_sent_at_).count(), answers,
                    was_full_};
  begin();
  return round;
}

}  // namespace proxyd::balance
