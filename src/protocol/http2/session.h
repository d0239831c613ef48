#pragma once

#include <memory>

#include "protocol/http2/stream.h"

struct nghttp2_session;

namespace proxyd::http2 {

// Enough of the client's preface to tell it from any HTTP/1 request.
inline constexpr std::string_view kPrefaceLine = "PRI * HTTP/2.0\r\n";
inline constexpr uint32_t kMostStreams = 128;
inline constexpr size_t kFrameSize = 16 * kKiB;

class StreamOwner {
 public:
  // A request's head has begun.
  virtual Stream& open_stream() = 0;

 protected:
  ~StreamOwner() = default;
};

// The server's end of one HTTP/2 connection: bytes in, bytes out, with no socket and no clock. Only receive()
// and produce() call back, and neither may be called from a callback. The rest only queue, and do nothing to
// a stream that is closed.
class Session : Pinned {
 public:
  Session(StreamOwner& owner, uint64_t max_header);

  void receive(std::string_view bytes, Instant now);
  // Appends every frame that can be sent. Returns how many of the bytes are not those of bodies.
  size_t produce(Chain& out);

  // The client's preface and settings have come.
  bool greeted() const { return greeted_; }
  bool has_had_request() const;
  uint32_t unfinished_head() const { return guard_.unfinished_head(); }
  // Whether a send window may have grown since the last call.
  bool take_window_news() { return std::exchange(window_news_, false); }
  // After produce(): nothing more will be read or written.
  bool is_over() const;
  // What the client did to end the connection, if anything.
  const http::Fault* fault() const { return fault_; }

  // Sends a GOAWAY that refuses nothing, and a ping. The answer to that brings refuse_new_streams().
  void announce_shutdown();
  void refuse_new_streams();
  // Gives up on the streams in progress too.
  void terminate(ErrorCode code);

  // The client may send as much again, as soon as the stream is not held back.
  Slice read_body(Stream& stream, size_t most);
  void hold_back(Stream& stream, bool held);
  void ignore_body(Stream& stream);
  // Lets a large body come faster, if the connection has a wide window to spare.
  void widen_window(Stream& stream);
  // Of all streams.
  size_t unread() const { return unread_; }
  uint64_t body_bytes_received() const { return body_bytes_received_; }

  void send_head(Stream& stream, const http::ResponseHead& head);
  void send_data(Stream& stream, Slice bytes);
  void send_end(Stream& stream, const http::Fields& trailers);
  // Follows whatever of the response can be sent now.
  void reset(Stream& stream, ErrorCode code);
  // Body bytes given since the last produce().
  size_t queued() const { return queued_; }
  // What the client allows beyond what is queued: on one stream, and on all together.
  size_t send_window(const Stream& stream) const;
  size_t send_window() const;

 private:
  friend struct Callbacks;

  enum class Shutdown : uint8_t { none, announced, final };
  struct Deleter {
    void operator()(nghttp2_session* session) const;
  };

  void fail(const Violation& violation);
  void write_frames();
  void write(std::string_view bytes);
  void resume(Stream& stream);
  void return_window(Stream& stream);
  void drop_input(Stream& stream);

  StreamOwner& owner_;
  std::unique_ptr<nghttp2_session, Deleter> session_;
  FrameGuard guard_;
  List<Stream, Stream> to_reset_;
  Stream* reading_ = nullptr;  // whose header block is being decoded
  Chain* out_ = nullptr;       // during produce()
  const http::Fault* fault_ = nullptr;
  uint64_t body_bytes_received_ = 0;
  size_t unread_ = 0;
  size_t queued_ = 0;
  size_t heads_queued_ = 0;
  size_t overhead_written_ = 0;
  uint8_t wide_streams_ = 0;
  Shutdown shutdown_ = Shutdown::none;
  bool greeted_ = false;
  bool window_news_ = false;
  bool terminated_ = false;
  bool broken_ = false;
};

}  // namespace proxyd::http2
