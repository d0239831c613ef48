#include "protocol/http2/session.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <cstring>

#include "protocol/http2/callbacks.h"
#include "protocol/http2/library.h"

namespace proxyd::http2 {
namespace {

constexpr Violation kBadPreface{ErrorCode::protocol,
                                {http::FaultKind::bad_request, "the HTTP/2 preface is malformed"}};
// nghttp2's other fatal errors come from its own limits on acknowledgements and CONTINUATION frames.
constexpr Violation kFlood{ErrorCode::enhance_your_calm,
                           {http::FaultKind::http2_abuse, "too many frames at once", "listeners[].http2"}};

// The streams' windows bound memory, so the connection's can be large. Each stream starts with the protocol's
// 64 KiB.
constexpr int32_t kConnectionWindow = 16 * kMiB;
constexpr int32_t kWideWindow = kMiB;
constexpr uint8_t kMostWideStreams = 4;

constexpr size_t kUsualHeadSize = 128;
constexpr size_t kLargestGathered = 32 * kKiB;

}  // namespace

Session::Session(StreamOwner& owner, uint64_t max_header) : owner_(owner), session_(Callbacks::open(*this)) {
  const auto settings = std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostStreams},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE,
       static_cast<uint32_t>(std::min<uint64_t>(max_header, INT32_MAX))},
  });
  nghttp2_submit_settings(raw(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(raw(), NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Session::~Session() { nghttp2_session_del(raw()); }

void Session::receive(std::string_view bytes, Instant now) {
  if (terminated_) return;
  const size_t valid_size = guard_.scan(bytes, now);
  const ssize_t result =
      nghttp2_session_mem_recv(raw(), reinterpret_cast<const uint8_t*>(bytes.data()), valid_size);
  if (result < 0) return fail(result == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? kBadPreface : kFlood);
  if (guard_.violation() != nullptr) return fail(*guard_.violation());
  if (reading_ != nullptr && unfinished_head() != 0) reading_->on_change_();
}

void Session::fail(const Violation& violation) {
  if (terminated_) return;
  fault_ = &violation.fault;
  terminate(violation.code);
}

size_t Session::produce(Chain& out) {
  out_ = &out;
  write_frames();
  if (!to_reset_.empty() || guard_.violation() != nullptr) {
    while (const Stream* stream = to_reset_.pop_front()) {
      nghttp2_submit_rst_stream(raw(), NGHTTP2_FLAG_NONE, stream->id_,
                                static_cast<uint32_t>(stream->reset_code_));
    }
    if (guard_.violation() != nullptr) fail(*guard_.violation());
    write_frames();
  }
  out_ = nullptr;
  queued_ = heads_queued_ = 0;
  return std::exchange(overhead_written_, 0);
}

void Session::write_frames() {
  while (!broken_) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(raw(), &bytes);
    broken_ = size < 0;
    if (size <= 0) return;
    write({reinterpret_cast<const char*>(bytes), static_cast<size_t>(size)});
  }
}

// The first block is made large enough for small responses to leave as one run.
void Session::write(std::string_view bytes) {
  const size_t expected = queued_ + heads_queued_ * kUsualHeadSize;
  const size_t room = out_->empty() && expected <= kLargestGathered ? expected : 0;
  std::memcpy(out_->reserve(std::max(room, bytes.size())).data(), bytes.data(), bytes.size());
  out_->commit(bytes.size());
  overhead_written_ += bytes.size();
}

bool Session::has_had_request() const { return nghttp2_session_get_last_proc_stream_id(raw()) != 0; }

bool Session::is_over() const {
  return broken_ || terminated_ ||
         (nghttp2_session_want_read(raw()) == 0 && nghttp2_session_want_write(raw()) == 0);
}

void Session::announce_shutdown() {
  if (shutdown_ != Shutdown::none) return;
  shutdown_ = Shutdown::announced;
  nghttp2_submit_shutdown_notice(raw());
}

void Session::refuse_new_streams() {
  if (std::exchange(shutdown_, Shutdown::final) == Shutdown::final) return;
  nghttp2_submit_goaway(raw(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(raw()),
                        NGHTTP2_NO_ERROR, nullptr, 0);
}

void Session::terminate(ErrorCode code) {
  terminated_ = true;
  shutdown_ = Shutdown::final;
  nghttp2_session_terminate_session(raw(), static_cast<uint32_t>(code));
}

Slice Session::read_body(Stream& stream, size_t most) {
  Slice bytes = stream.input_.take_front(most);
  unread_ -= bytes.size();
  stream.window_owed_ += bytes.size();
  if (!stream.held_back_) return_window(stream);
  return bytes;
}

void Session::hold_back(Stream& stream, bool held) {
  stream.held_back_ = held;
  if (!held) return_window(stream);
}

void Session::return_window(Stream& stream) {
  const size_t owed = std::exchange(stream.window_owed_, 0);
  if (owed > 0 && !stream.request_ended_) nghttp2_session_consume_stream(raw(), stream.id_, owed);
}

void Session::ignore_body(Stream& stream) {
  stream.ignoring_body_ = true;
  stream.window_owed_ += stream.unread();
  return_window(stream);
  drop_input(stream);
}

void Session::drop_input(Stream& stream) {
  unread_ -= stream.unread();
  stream.input_.clear();
}

void Session::widen_window(Stream& stream) {
  if (stream.wide_ || stream.closed_ || wide_streams_ == kMostWideStreams) return;
  stream.wide_ = true;
  ++wide_streams_;
  nghttp2_session_set_local_window_size(raw(), NGHTTP2_FLAG_NONE, stream.id_, kWideWindow);
}

void Session::send_head(Stream& stream, const http::ResponseHead& head) {
  if (stream.closed_) return;
  ++heads_queued_;
  Callbacks::submit_head(*this, stream, head);
}

void Session::send_data(Stream& stream, Slice bytes) {
  if (!stream.accepts_data_) return;
  queued_ += bytes.size();
  stream.output_.link(std::move(bytes));
  resume(stream);
}

void Session::send_end(Stream& stream, const http::Fields& trailers) {
  if (!std::exchange(stream.accepts_data_, false)) return;
  stream.output_ended_ = true;
  stream.response_trailers_.add_copies(trailers);
  resume(stream);
}

void Session::resume(Stream& stream) {
  if (std::exchange(stream.awaits_data_, false)) nghttp2_session_resume_data(raw(), stream.id_);
}

void Session::reset(Stream& stream, ErrorCode code) {
  if (stream.closed_) return;
  stream.accepts_data_ = false;
  stream.reset_code_ = code;
  to_reset_.push_back(stream);
}

size_t Session::send_window(const Stream& stream) const {
  return window_less(nghttp2_session_get_stream_remote_window_size(raw(), stream.id_), stream.unsent());
}

size_t Session::send_window() const {
  return window_less(nghttp2_session_get_remote_window_size(raw()), queued_);
}

}  // namespace proxyd::http2
