#pragma once

#include <cstdint>
#include <optional>

#include "config/config.h"
#include "core/base/units.h"
#include "core/io/socket.h"
#include "protocol/http/fault.h"

namespace proxyd::frontend {

inline constexpr http::Fault kHeadTimeout{http::FaultKind::header_timeout, "the head took too long",
                                          "clients.header_timeout"};

// Judges one direction of one body. Its clock runs only while proxyd is waiting on the client, and its times
// come from Loop::unpaused_now().
class TransferMonitor {
 public:
  enum class Verdict : uint8_t { ok, stalled, too_slow };

  struct Limits {
    Duration timeout;
    uint64_t bytes_per_second;  // on average, in each `timeout` of waiting

    static Limits of(const config::Clients& clients) { return {clients.io_timeout, clients.min_rate.bytes}; }
    Duration check_interval() const { return timeout / 8; }
    uint64_t bytes_per_check() const;
  };

  void start_waiting(Instant now) {
    if (!waiting_) since_ = now;
    waiting_ = true;
  }
  void stop_waiting(Instant now) {
    if (waiting_) waited_ += now - since_;
    waiting_ = false;
  }
  bool waiting() const { return waiting_; }
  // The wait since the last check_upload() was not the client's doing.
  void discount_wait(Instant now) { since_ = now; }

  // A quicker and harsher test than check_upload(), for when someone has to give way: over a second of
  // waiting has brought less than a second's worth of bytes.
  void note_progress(uint64_t total_bytes, const Limits& limits) {
    if (total_bytes - last_on_rate_.bytes < limits.bytes_per_second) return;
    last_on_rate_ = {waited_, total_bytes};
    is_overdue_ = false;
  }
  bool is_lagging(Instant now) const {
    return waiting_ && waited_ + (now - since_) - last_on_rate_.waited > kMaxLag;
  }
  // The kernel may hold many seconds' worth for a steady reader, and says nothing as that drains.
  bool is_lagging(Instant now, const io::Socket& output) const {
    return is_lagging(now) && !output.has_sent_within(kMaxLag);
  }

  // Progress is seen only here, so call it several times in each `timeout`. `total_bytes` is all moved so
  // far.
  Verdict check_upload(Instant now, uint64_t total_bytes, const Limits& limits);
  // The same for a download, where each byte taken earns the time that it would take at the minimum rate.
  // Players fill a buffer and pause, and a slow reader's kernel asks for more only now and then.
  Verdict check_download(Instant now, uint64_t total_bytes, const Limits& limits);
  // A download that has been below the minimum rate for a whole timeout, and is spending what it earned.
  bool is_overdue() const { return is_overdue_ && waiting_; }

 private:
  static constexpr Duration kMaxLag = std::chrono::seconds(1);

  struct Mark {
    Duration waited{};
    uint64_t bytes = 0;
  };

  bool waiting_ = false;
  bool is_overdue_ = false;
  Instant since_;
  Duration waited_{};
  Mark progress_;  // the last that was seen
  Mark last_on_rate_;
  std::optional<Mark> window_start_;
  Duration earned_until_{};   // the bytes taken have paid for the wait up to here
  Duration on_rate_until_{};  // the same, if nothing could be saved up
};

// Null for a verdict of `fine`.
const http::Fault* upload_fault(TransferMonitor::Verdict verdict);
const http::Fault* download_fault(TransferMonitor::Verdict verdict);

}  // namespace proxyd::frontend
