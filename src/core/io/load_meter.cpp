#include "core/io/load_meter.h"

#include <algorithm>

namespace proxyd::io {
namespace {

constexpr Duration kSecond = std::chrono::seconds(1);

}  // namespace

void LoadMeter::add_turn(Instant start, Instant end) {
  const Duration lag = end - start;
  busy_ += lag;
  size_t bucket = 0;
  while (bucket < LagHistogram::kBounds.size() && lag > LagHistogram::kBounds[bucket]) ++bucket;
  ++turns_[bucket];

  move_to(end);
  const Duration in_this_second = std::min(lag, end - second_);
  current_.busy += in_this_second;
  previous_.busy += std::min(lag - in_this_second, kSecond);
  current_.worst_lag = std::max(current_.worst_lag, lag);
}

LagHistogram LoadMeter::lag() const {
  LagHistogram histogram{.sum = busy_};
  for (size_t bucket = 0; bucket < turns_.size(); ++bucket) {
    histogram.count += turns_[bucket];
    if (bucket < histogram.at_most.size()) histogram.at_most[bucket] = histogram.count;
  }
  return histogram;
}

LoadMeter::Recent LoadMeter::recent(Instant now) const {
  LoadMeter meter = *this;
  meter.move_to(now);
  const Duration span = std::max(now - std::max(began_, meter.second_ - kSecond), Duration(1));
  const Duration busy = std::min(meter.current_.busy + meter.previous_.busy, span);
  return {.worst_lag = std::max(meter.current_.worst_lag, meter.previous_.worst_lag),
          .utilisation_percent = static_cast<uint32_t>((busy * 100 + span / 2) / span)};
}

void LoadMeter::move_to(Instant now) {
  if (now < second_ + kSecond) return;
  previous_ = now < second_ + 2 * kSecond ? current_ : Second{};
  current_ = {};
  second_ = std::chrono::floor<std::chrono::seconds>(now);
}

}  // namespace proxyd::io
