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

// Checks one upload or download against `io_timeout` and `min_rate`. Its clock runs only while proxyd is
// waiting on the client, and its times come from Loop::unpaused_now().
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
  // Discards the wait since the last check, because the client did not cause it.
  void discount_wait(Instant now) { since_ = now; }

  // These decide whether the client is lagging: over a second of waiting has moved less than a second's worth
  // of bytes at the minimum rate. The test is quicker and stricter than the checks below, and is used only to
  // choose a client to evict.
  void note_progress(uint64_t total_bytes, const Limits& limits) {
    if (total_bytes - last_on_rate_.bytes < limits.bytes_per_second) return;
    last_on_rate_ = {waited_, total_bytes};
    is_overdue_ = false;
  }
  bool is_lagging(Instant now) const {
    return waiting_ && waited_ + (now - since_) - last_on_rate_.waited > kMaxLag;
  }
  // The same test for a socket's output. The kernel may buffer many seconds' worth for a steady reader and
  // raises no event as that drains, so the socket is asked when it last sent.
  bool is_lagging(Instant now, const io::Socket& output) const {
    return is_lagging(now) && !output.has_sent_within(kMaxLag);
  }

  // The check sees progress only when it is called, so call it several times in each `timeout`. `total_bytes`
  // is the total transferred so far.
  Verdict check_upload(Instant now, uint64_t total_bytes, const Limits& limits);
  // Like check_upload(), but each byte received earns the time that it would take at the minimum rate. Media
  // players fill a buffer and then pause, and a slow reader's kernel opens its window only now and then.
  Verdict check_download(Instant now, uint64_t total_bytes, const Limits& limits);
  // The waiting since the last progress, as of the last check.
  Duration stalled_for() const { return waited_ - progress_.waited; }
  // True if a download has been below the minimum rate for a whole timeout, and survives only on earned time.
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
  Mark progress_;  // the last progress that a check saw
  Mark last_on_rate_;
  std::optional<Mark> window_start_;
  Duration earned_until_{};   // the waiting time that the bytes received have earned
  Duration on_rate_until_{};  // the same, but with no time saved up
};

// These return null for Verdict::ok.
const http::Fault* upload_fault(TransferMonitor::Verdict verdict);
const http::Fault* download_fault(TransferMonitor::Verdict verdict);

}  // namespace proxyd::frontend
