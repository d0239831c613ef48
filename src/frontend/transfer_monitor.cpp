#include "frontend/transfer_monitor.h"

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.h"

namespace proxyd::frontend {
namespace {

using http::Fault;
using http::FaultKind;

constexpr Fault kUploadStalled{FaultKind::client_stalled, "the upload stalled", "clients.io_timeout"};
constexpr Fault kDownloadStalled{FaultKind::client_stalled, "the client stopped reading",
                                 "clients.io_timeout"};

constexpr Fault kUploadSlow{FaultKind::client_too_slow, "the upload is too slow", "clients.min_rate"};
constexpr Fault kDownloadSlow{FaultKind::client_too_slow, "the client reads too slowly", "clients.min_rate"};

constexpr Duration kMaxEarnedTime = std::chrono::minutes(10);

// The time that `bytes` take at the minimum rate, up to `max_time`. With no minimum rate, any progress earns
// `max_time`.
Duration time_earned_by(uint64_t bytes, uint64_t bytes_per_second, Duration max_time) {
  if (bytes == 0) return {};
  const std::chrono::duration<double> time(static_cast<double>(bytes) /
                                           static_cast<double>(std::max<uint64_t>(bytes_per_second, 1)));
  return bytes_per_second == 0 || time >= max_time ? max_time : std::chrono::duration_cast<Duration>(time);
}

}  // namespace

const Fault* upload_fault(TransferMonitor::Verdict verdict) {
  if (verdict == TransferMonitor::Verdict::ok) return nullptr;
  return verdict == TransferMonitor::Verdict::stalled ? &kUploadStalled : &kUploadSlow;
}

const Fault* download_fault(TransferMonitor::Verdict verdict) {
  if (verdict == TransferMonitor::Verdict::ok) return nullptr;
  return verdict == TransferMonitor::Verdict::stalled ? &kDownloadStalled : &kDownloadSlow;
}

uint64_t TransferMonitor::Limits::bytes_per_check() const {
  const std::chrono::duration<double> interval = check_interval();
  return static_cast<uint64_t>(interval.count() * static_cast<double>(bytes_per_second));
}

TransferMonitor::Verdict TransferMonitor::check_upload(Instant now, uint64_t total_bytes,
                                                       const Limits& limits) {
  if (waiting_) waited_ += now - std::exchange(since_, now);
  const Duration waited = waited_;
  if (total_bytes > progress_.bytes) progress_ = {waited, total_bytes};
  if (waited - progress_.waited >= limits.timeout) return Verdict::stalled;
  if (!window_start_) window_start_ = {waited, progress_.bytes};
  const std::chrono::duration<double> window = waited - window_start_->waited;
  if (window < limits.timeout) return Verdict::ok;
  const auto moved = static_cast<double>(progress_.bytes - window_start_->bytes);
  window_start_ = {waited, progress_.bytes};
  return moved < window.count() * static_cast<double>(limits.bytes_per_second) ? Verdict::too_slow
                                                                               : Verdict::ok;
}

TransferMonitor::Verdict TransferMonitor::check_download(Instant now, uint64_t total_bytes,
                                                         const Limits& limits) {
  if (waiting_) waited_ += now - std::exchange(since_, now);
  const uint64_t taken = subtract_or_zero(total_bytes, progress_.bytes);
  if (taken > 0) progress_ = {waited_, total_bytes};
  const Duration max_time = std::max(kMaxEarnedTime, limits.timeout);
  const Duration earned = time_earned_by(taken, limits.bytes_per_second, max_time);
  // The deadlines are one timeout later than these two values, since every client starts with that much time.
  earned_until_ = std::min(earned_until_ + earned, waited_ + max_time - limits.timeout);
  on_rate_until_ = std::clamp(on_rate_until_ + earned, waited_ - limits.timeout, waited_);
  is_overdue_ = waited_ >= on_rate_until_ + limits.timeout;
  if (waited_ < earned_until_ + limits.timeout) return Verdict::ok;
  return waited_ - progress_.waited >= limits.timeout ? Verdict::stalled : Verdict::too_slow;
}

}  // namespace proxyd::frontend
