#include "protocol/http2/frame_guard.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>

namespace proxyd::http2 {
namespace {

constexpr Violation kControlFlood{
    ErrorCode::enhance_your_calm,
    {http::FaultKind::http2_abuse, "too many control or empty frames", "listeners[].http2"}};
constexpr Violation kResetFlood{
    ErrorCode::enhance_your_calm,
    {http::FaultKind::http2_abuse, "too many streams were reset", "listeners[].http2"}};
constexpr Violation kFieldFlood{
    ErrorCode::enhance_your_calm,
    {http::FaultKind::http2_abuse, "header lists are far too large", "listeners[].http2"}};
constexpr Violation kOutOfOrder{ErrorCode::protocol,
                                {http::FaultKind::bad_request, "streams were opened out of order"}};
constexpr Violation kInsideHead{ErrorCode::protocol,
                                {http::FaultKind::bad_request, "a frame came inside a header block"}};
constexpr Violation kAfterEnd{ErrorCode::stream_closed,
                              {http::FaultKind::bad_request, "a frame came on a closed stream"}};

constexpr size_t kMostEarned = 1 << 16;

}  // namespace

bool TokenBucket::spend(Instant now, size_t count) {
  const Duration each = Duration(std::chrono::seconds(1)) / per_second_;
  full_at_ = std::max(full_at_, now) + each * static_cast<int64_t>(count);
  return full_at_ - now <= each * burst_;
}

struct FrameGuard::Frame {
  explicit Frame(const std::array<uint8_t, kHeaderSize>& bytes)
      : size(bytes[0] << 16 | bytes[1] << 8 | bytes[2]),
        type(bytes[3]),
        flags(bytes[4]),
        stream((bytes[5] & 0x7f) << 24 | bytes[6] << 16 | bytes[7] << 8 | bytes[8]) {}

  bool has(uint8_t flag) const { return (flags & flag) != 0; }

  uint32_t size;
  uint8_t type;
  uint8_t flags;
  uint32_t stream;
};

size_t FrameGuard::scan(std::string_view bytes, Instant now) {
  now_ = now;
  for (size_t at = 0; at < bytes.size();) {
    const size_t skipped = std::min<size_t>(payload_left_, bytes.size() - at);
    payload_left_ -= static_cast<uint32_t>(skipped);
    at += skipped;
    const size_t frame_start = at;
    while (header_size_ < kHeaderSize && at < bytes.size()) header_[header_size_++] = bytes[at++];
    if (header_size_ < kHeaderSize) break;
    header_size_ = 0;
    inspect(Frame(header_));
    if (violation_ != nullptr) return frame_start;
  }
  return bytes.size();
}

void FrameGuard::inspect(const Frame& frame) {
  if (!head_ends_ && frame.type != NGHTTP2_CONTINUATION) {
    violation_ = &kInsideHead;
    return;
  }
  payload_left_ = frame.size;
  const bool in_head = frame.type == NGHTTP2_HEADERS || frame.type == NGHTTP2_CONTINUATION;
  head_stream_ = in_head ? frame.stream : 0;
  head_ends_ = !in_head || frame.has(NGHTTP2_FLAG_END_HEADERS);
  switch (frame.type) {
    case NGHTTP2_HEADERS: return follow_stream(frame);
    case NGHTTP2_DATA:
      if (frame.size >= kKiB) earn(1);
      if (frame.size <= (frame.has(NGHTTP2_FLAG_PADDED) ? kMostPadding : 0) &&
          !frame.has(NGHTTP2_FLAG_END_STREAM))
        spend_control();
      return follow_stream(frame);
    case NGHTTP2_RST_STREAM: spend_reset(); return follow_stream(frame);
    case NGHTTP2_CONTINUATION:
      if (frame.size < kKiB && !head_ends_) spend_control();
      return;
    default: return spend_control();
  }
}

// Only the client's own frames change a stream's state here, so a frame that crosses proxyd's reset is never
// a violation.
void FrameGuard::follow_stream(const Frame& frame) {
  if (frame.stream % 2 == 0) return;
  if (frame.stream > newest_stream_) {
    if (frame.type != NGHTTP2_HEADERS) return;
    const size_t steps = (frame.stream - newest_stream_ + 1) / 2;
    (opened_ <<= steps).set(0);
    ended_ <<= steps;
    newest_stream_ = frame.stream;
  }
  const size_t age = (newest_stream_ - frame.stream) / 2;
  if (age >= kRemembered) return;
  const bool is_reset = frame.type == NGHTTP2_RST_STREAM;
  if (!is_reset && (!opened_[age] || ended_[age])) {
    violation_ = !opened_[age] && frame.type == NGHTTP2_HEADERS ? &kOutOfOrder : &kAfterEnd;
  } else if (is_reset || frame.has(NGHTTP2_FLAG_END_STREAM)) {
    ended_.set(age);
  }
}

void FrameGuard::note_dropped_field(size_t size) {
  dropped_bytes_ += size + kFieldOverhead;
  if (!control_.spend(now_, dropped_bytes_ / kKiB)) violation_ = &kFieldFlood;
  dropped_bytes_ %= kKiB;
}

void FrameGuard::spend_control() {
  if (earned_ > 0) {
    --earned_;
  } else if (!control_.spend(now_)) {
    violation_ = &kControlFlood;
  }
}

void FrameGuard::spend_reset() {
  if (!resets_.spend(now_)) violation_ = &kResetFlood;
}

void FrameGuard::earn(size_t frames) {
  earned_ = static_cast<uint32_t>(std::min(earned_ + frames, kMostEarned));
}

}  // namespace proxyd::http2
