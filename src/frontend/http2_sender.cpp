#include "frontend/http2_sender.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace proxyd::frontend {
namespace {

constexpr size_t kMaxOverhead = 8 * kKiB;

}  // namespace

size_t Http2Sender::credit(Http2Stream& stream, size_t wanted) {
  const size_t allowed = std::min({wanted, share_.value_or(wanted), session_.send_window(stream.wire())});
  const size_t granted = allowed > 0 ? room(allowed) : 0;
  if (granted == 0) await_window(stream);
  return granted;
}

void Http2Sender::await_window(Http2Stream& stream) {
  enqueue(stream);
  stream.check_window();
  watch_window();
}

size_t Http2Sender::room(size_t wanted) {
  wanted = std::min(wanted, session_.send_window());
  const size_t queued = session_.queued();
  const bool assured =
      is_drained() && queued + wanted <= io::Socket::kAssumedRoom && !context_.spools.memory().is_tight();
  if (wanted == 0 || assured) return wanted;
  if (!socket_room_) socket_room_ = socket_.send_room(2 * kBulkSize);
  return std::min(wanted, subtract_or_zero(*socket_room_, queued));
}

// The stream is queued because an exchange that has sent data expects on_credit() once that is written.
void Http2Sender::note_data(Http2Stream& stream, size_t size) {
  body_bytes_ += size;
  if (share_) share_ = subtract_or_zero(*share_, size);
  enqueue(stream);
}

void Http2Sender::enqueue(Http2Stream& stream) {
  if (!stream.ListNode<CreditTag>::linked()) waiting_.push_back(stream);
}

void Http2Sender::write() {
  const bool had_data = session_.queued() > 0;
  const size_t overhead = session_.produce(socket_.output());
  if (overhead == 0 && !had_data) return;
  overhead_ += overhead;
  socket_room_.reset();
  socket_.flush();
  wait_on(socket_monitor_);
}

void Http2Sender::on_drained() {
  overhead_ = 0;
  socket_room_.reset();
  socket_monitor_.stop_waiting(context_.loop.unpaused_now());
  socket_monitor_.note_progress(socket_.bytes_sent(), limits());
  distribute_credit();
}

void Http2Sender::distribute_credit() {
  List<Http2Stream, CreditTag> round;
  size_t count = 0;
  for (Http2Stream& stream : waiting_) {
    if (!stream.check_window()) continue;
    round.push_back(stream);
    ++count;
  }
  for (; count > 0 && !round.empty(); --count) {
    const size_t left = room(kBulkSize);
    if (left == 0) break;
    share_ = std::max(left / count, http2::kFrameSize);
    round.pop_front()->on_credit();
  }
  share_.reset();
  // Streams that missed their turn go first in the next round.
  round.take_all(waiting_);
  waiting_.take_all(round);
  watch_window();
}

void Http2Sender::watch_window() {
  if (waiting_.empty() || session_.send_window() > 0) {
    window_monitor_.stop_waiting(context_.loop.unpaused_now());
    window_monitor_.note_progress(body_bytes_, limits());
  } else if (is_drained()) {
    wait_on(window_monitor_);
  }
}

bool Http2Sender::has_frame_backlog() const { return overhead_ > kMaxOverhead && !is_drained(); }

bool Http2Sender::is_lagging() const {
  return socket_monitor_.is_lagging(context_.loop.unpaused_now(), socket_) ||
         window_monitor_.is_lagging(context_.loop.unpaused_now());
}

void Http2Sender::wait_on(TransferMonitor& monitor) {
  monitor.start_waiting(context_.loop.unpaused_now());
  if (!rate_check_.armed()) context_.loop.arm(rate_check_, limits().check_interval());
}

void Http2Sender::check_rates() {
  const Instant now = context_.loop.unpaused_now();
  watch_window();
  if (socket_monitor_.waiting()) {
    fault_ = download_fault(socket_monitor_.check_download(now, socket_.bytes_delivered(), limits()));
    wait_on(socket_monitor_);
  }
  if (fault_ == nullptr && window_monitor_.waiting()) {
    fault_ = download_fault(window_monitor_.check_download(now, body_bytes_, limits()));
    wait_on(window_monitor_);
  }
  if (fault_ != nullptr || is_overdue()) on_slow_();
}

}  // namespace proxyd::frontend
