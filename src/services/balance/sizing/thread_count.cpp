#include "services/balance/sizing/thread_count.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace proxyd::balance {
namespace {

constexpr uint32_t kGrantsInShare = 64;
constexpr double kLeastQuickShare = 0.125;
constexpr uint32_t kMostStuckPerThread = 32;
constexpr std::chrono::duration<double> kMemoryOfWork{1};

}  // namespace

void ThreadCount::note_grant(bool has_quick_target) {
  grants_ = std::min(grants_ + 1, kGrantsInShare);
  quick_share_ += ((has_quick_target ? 1 : 0) - quick_share_) / grants_;
}

void ThreadCount::note_answer(Duration work, Instant now) {
  quick_work_ *= std::exp((std::exchange(last_answer_, now) - now) / kMemoryOfWork);
  quick_work_ += work / kMemoryOfWork;
}

void ThreadCount::note_late(uint32_t late, uint32_t quick, Instant now) {
  const double stuck = std::min<double>(quick / std::max(quick_share_, kLeastQuickShare), late);
  stuck_.note(static_cast<uint32_t>(stuck), now);
  working_.note(late - static_cast<uint32_t>(stuck), now);
}

std::optional<uint32_t> ThreadCount::working() const {
  if (quick_share_ < kLeastQuickShare || working_.value() <= stuck_.value() / kMostStuckPerThread)
    return std::nullopt;
  return working_.value() + static_cast<uint32_t>(quick_work_);
}

}  // namespace proxyd::balance
