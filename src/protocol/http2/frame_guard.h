#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "core/base/units.h"
#include "protocol/http/fault.h"

namespace proxyd::http2 {

// RFC 9113, section 7.
enum class ErrorCode : uint32_t {
  none = 0,
  protocol = 1,
  internal = 2,
  stream_closed = 5,
  refused_stream = 7,
  cancel = 8,
  enhance_your_calm = 11,
};

// Why a connection must end.
struct Violation {
  ErrorCode code;
  http::Fault fault;
};

// A rate limiter that allows a burst, and then a steady number per second.
class TokenBucket {
 public:
  constexpr TokenBucket(int burst, int per_second) : burst_(burst), per_second_(per_second) {}

  // Returns false if the bucket is overdrawn.
  bool spend(Instant now, size_t count = 1);
  bool has(Instant now, size_t count) const { return TokenBucket(*this).spend(now, count); }

 private:
  int burst_;
  int per_second_;
  Instant full_at_;  // when the bucket will be full again
};

// Inspects a client's frame headers before nghttp2 does, for abuses that nghttp2 silently ignores: frames on
// streams that the client has ended or skipped, and floods of frames that request nothing.
class FrameGuard {
 public:
  // Returns how many of `bytes` come before a violation, or all of them if there is none.
  size_t scan(std::string_view bytes, Instant now);
  const Violation* violation() const { return violation_; }
  // The stream whose header block has begun but not ended, or 0.
  uint32_t unfinished_head() const { return payload_left_ > 0 || !head_ends_ ? head_stream_ : 0; }

  // The client is within this many resets of its limit.
  bool is_short_of_resets(size_t count) const { return !resets_.has(now_, count); }
  // A frame of a response entitles the client to some window updates and pings.
  void note_response_frame(size_t size) { earn(2 + size / kKiB); }
  // The client made proxyd reset a stream.
  void note_provoked_reset() { spend_reset(); }
  // HPACK can make a few bytes stand for many, so a field past the limit is charged by its decoded size.
  void note_dropped_field(size_t size);

 private:
  struct Frame;
  static constexpr size_t kHeaderSize = 9;
  static constexpr size_t kRemembered = 128;
  static constexpr size_t kFieldOverhead = 32;
  static constexpr size_t kMostPadding = 256;

  void inspect(const Frame& frame);
  void follow_stream(const Frame& frame);
  void spend_control();
  void spend_reset();
  void earn(size_t frames);

  std::array<uint8_t, kHeaderSize> header_{};
  uint8_t header_size_ = 0;
  bool head_ends_ = true;
  uint32_t payload_left_ = 24;  // the preface, which nghttp2 checks
  uint32_t head_stream_ = 0;
  uint32_t newest_stream_ = 0;
  uint32_t earned_ = 0;
  size_t dropped_bytes_ = 0;         // not yet charged
  std::bitset<kRemembered> opened_;  // bit 0 is the newest stream
  std::bitset<kRemembered> ended_;   // by the client
  Instant now_;
  TokenBucket control_{500, 100};
  TokenBucket resets_{500, 30};  // below nghttp2's own limit, which gives no reason and no callback
  const Violation* violation_ = nullptr;
};

}  // namespace proxyd::http2
