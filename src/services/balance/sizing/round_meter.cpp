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
  was_full_ = false;
  first_sent_at_ = closed_at_ = {};
  total_concurrency_ = 0;
  total_error_time_ = {};
  latencies_.clear();
}

bool RoundMeter::has_enough_members(Instant now) const {
  return std::ranges::any_of(kTimesAndMembers, [&](const auto& enough) {
    return now - first_sent_at_ >= enough.first &&
           members_ >= enough.second * (is_thorough_ && enough.first > 50ms ? 2 : 1);
  });
}

void RoundMeter::close(Instant now) {
  if (is_closed()) return;
  closed_at_ = now;
  later_answers_ = 0;
  total_later_latency_ = {};
}

RoundMeter::Tag RoundMeter::join(Instant now) {
  if (has_enough_members(now)) close(now);
  if (is_closed()) return 0;
  if (first_sent_at_ == Instant()) first_sent_at_ = now;
  ++members_;
  return tag();
}

void RoundMeter::add(Tag tag, Duration latency, uint32_t concurrency, Instant now) {
  if (first_sent_at_ != Instant()) ++all_answers_;
  if (tag == this->tag()) {
    latencies_.add(latency);
    total_concurrency_ += concurrency;
  } else if (is_closed() && now - latency > closed_at_) {
    ++later_answers_;
    total_later_latency_ += latency;
  }
}

void RoundMeter::drop(Tag tag, Duration time) {
  if (tag != this->tag() || members_ <= latencies_.count()) return;
  --members_;
  total_error_time_ += time;
}

// The members that are still out may be long polls that nothing has parked.
bool RoundMeter::has_been_overtaken(Instant now) const {
  return later_answers_ >= std::max(members_, 2 * kFewestAnswers) &&
         now - closed_at_ > 3 * total_later_latency_ / later_answers_;
}

std::optional<Round> RoundMeter::take(Instant now) {
  if (has_enough_members(now)) close(now);
  if (!is_closed()) return std::nullopt;
  const uint32_t answers = latencies_.count();
  if (has_been_overtaken(now)) members_ = std::min(members_, answers + answers / 9);
  if (uint64_t{answers} * 10 < uint64_t{members_} * 9) return std::nullopt;
  if (answers < kFewestAnswers) {
    closed_at_ = {};
    return std::nullopt;
  }
  Round round{.latency = latencies_.profile(std::max(members_, answers)),
              .concurrency = std::max(static_cast<double>(total_concurrency_) / answers, 1.0),
              .throughput = all_answers_ / std::chrono::duration<double>(now - first_sent_at_).count(),
              .answers = answers,
              .was_full = was_full_};
  for (Duration& decile : round.latency.deciles) decile += std::min(total_error_time_ / answers, 4 * decile);
  begin();
  return round;
}

}  // namespace proxyd::balance
