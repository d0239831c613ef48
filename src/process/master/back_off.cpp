#include "process/master/back_off.h"

#include <algorithm>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr Duration kEarlyFailureWindow = std::chrono::seconds(1);
constexpr Duration kFirstPause = std::chrono::milliseconds(100);
constexpr Duration kLongestPause = std::chrono::seconds(5);

}  // namespace

void BackOff::note_loss(const WorkerProcess& lost) {
  if (lost.generation() == 0 || fresh_now() - lost.started_at() < kEarlyFailureWindow)
    return note_early_failure(lost.role());
  *this = {};
}

void BackOff::note_early_failure(control::Role role) {
  pause_ = std::clamp(pause_ * 2, kFirstPause, kLongestPause);
  next_start_ = fresh_now() + pause_;
  const auto wait = std::chrono::duration_cast<std::chrono::milliseconds>(pause_);
  telemetry::log(
      telemetry::Level::warn,
      concat("a ", noun_for(role), " failed as it started; the next starts in ", wait.count(), " ms"));
}

}  // namespace proxyd::master
