#include "proxy/pace.h"

#include <utility>

namespace proxyd::proxy {
namespace {

using http::client_fault;
using http::Fault;

constexpr Fault kUploadStalled = client_fault(408, "the upload stalled", "clients.io_timeout");
constexpr Fault kDownloadStalled = client_fault(408, "the client stopped reading", "clients.io_timeout");

constexpr Fault kUploadSlow = client_fault(408, "the upload is too slow", "clients.min_rate");
constexpr Fault kDownloadSlow = client_fault(408, "the client reads too slowly", "clients.min_rate");

}  // namespace

const Fault* upload_fault(Pace::Verdict verdict) {
  if (verdict == Pace::Verdict::fine) return nullptr;
  return verdict == Pace::Verdict::stalled ? &kUploadStalled : &kUploadSlow;
}

const Fault* download_fault(Pace::Verdict verdict) {
  if (verdict == Pace::Verdict::fine) return nullptr;
  return verdict == Pace::Verdict::stalled ? &kDownloadStalled : &kDownloadSlow;
}

uint64_t Pace::Demands::bytes_per_check() const {
  const std::chrono::duration<double> interval = check_interval();
  return static_cast<uint64_t>(interval.count() * static_cast<double>(bytes_per_second));
}

Pace::Verdict Pace::judge(Instant now, uint64_t total_bytes, const Demands& demands) {
  if (waiting_) waited_ += now - std::exchange(since_, now);
  const Duration waited = waited_;
  if (total_bytes > progress_.bytes) progress_ = {waited, total_bytes};
  if (waited - progress_.waited >= demands.timeout) return Verdict::stalled;
  if (!window_start_) window_start_ = {waited, progress_.bytes};
  const std::chrono::duration<double> window = waited - window_start_->waited;
  if (window < demands.timeout) return Verdict::fine;
  const auto moved = static_cast<double>(progress_.bytes - window_start_->bytes);
  window_start_ = {waited, progress_.bytes};
  return moved < window.count() * static_cast<double>(demands.bytes_per_second) ? Verdict::too_slow
                                                                                : Verdict::fine;
}

}  // namespace proxyd::proxy
