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

// A burst of something, and then so many a second.
class Ration {
 public:
  constexpr Ration(int burst, int per_second) : burst_(burst), per_second_(per_second) {}

  // False once it is overdrawn.
  bool spend(Instant now, size_t count = 1);

 private:
  int burst_;
  int per_second_;
  Instant whole_at_;  // when all that was spent has come back
};

// Reads the frame headers of a client's bytes before nghttp2 does, for what that passes over in silence:
// frames on streams that the client has ended or skipped, and floods of frames that ask for nothing.
class FrameGuard {
 public:
  // How many of `bytes` come before a violation.
  size_t scan(std::string_view bytes, Instant now);
  const Violation* violation() const { return violation_; }
  // The stream whose header block has begun but not ended, or 0.
  uint32_t unfinished_head() const { return payload_left_ > 0 || !head_ends_ ? head_stream_ : 0; }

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
  Ration control_{500, 100};
  Ration resets_{500, 30};  // below nghttp2's own, which neither says why nor tells us
  const Violation* violation_ = nullptr;
};

}  // namespace proxyd::http2
