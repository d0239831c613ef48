#pragma once

#include "protocol/http2/session_memory.h"
#include "protocol/http2/stream.h"

struct nghttp2_session;

namespace proxyd::http2 {

// Enough of the client's preface to tell it from any HTTP/1 request.
inline constexpr std::string_view kPrefaceLine = "PRI * HTTP/2.0\r\n";
inline constexpr uint32_t kMostStreams = 128;
inline constexpr size_t kFrameSize = 16 * kKiB;

// Creates and owns the streams of a Session.
class StreamOwner {
 public:
  // Called when a request's head begins.
  virtual Stream& open_stream() = 0;

 protected:
  ~StreamOwner() = default;
};

// The server's end of one HTTP/2 connection: bytes in, bytes out, with no socket and no clock. Only receive()
// and produce() make callbacks, and neither may be called from a callback. The other methods only queue
// frames, and do nothing to a closed stream.
class Session : Pinned {
 public:
  Session(StreamOwner& owner, uint64_t max_header);
  ~Session();

  // Shrinks the session until its next use. That takes some microseconds, so it is for a session that has
  // been idle for a while.
  void hibernate() { memory_.hibernate(); }

  void receive(std::string_view bytes, Instant now);
  // Appends every frame that can be sent. Returns the number of bytes other than body data.
  size_t produce(Chain& out);

  // Whether the client's preface and settings have arrived.
  bool greeted() const { return greeted_; }
  bool has_had_request() const;
  uint32_t unfinished_head() const { return guard_.unfinished_head(); }
  // The client could pass its limit by resetting every stream that it may open before it hears of a GOAWAY.
  bool is_short_of_resets() const { return guard_.is_short_of_resets(kMostStreams + kMostStreams / 2); }
  // Whether a send window may have grown since the last call.
  bool take_window_update() { return std::exchange(window_updated_, false); }
  // Whether nothing more will be read or written. Call it after produce().
  bool is_over() const;
  // What the client did to end the connection, if anything.
  const http::Fault* fault() const { return fault_; }

  // Sends a GOAWAY that refuses nothing, and then two pings, one after the other. The answer to the second
  // triggers refuse_new_streams().
  void announce_shutdown();
  void refuse_new_streams();
  // Ends the connection, including the streams in progress.
  void terminate(ErrorCode code);

  // The bytes read are returned to the stream's window, as soon as the stream is not held back.
  Slice read_body(Stream& stream, size_t most);
  void hold_back(Stream& stream, bool held);
  void ignore_body(Stream& stream);
  // Enlarges the stream's receive window for a large body, unless too many streams already have a large
  // window.
  void widen_window(Stream& stream);
  // Unread body bytes, over all streams.
  size_t unread() const { return unread_; }
  uint64_t body_bytes_received() const { return body_bytes_received_; }

  void send_head(Stream& stream, const http::ResponseHead& head);
  void send_data(Stream& stream, Slice bytes);
  void send_end(Stream& stream, const http::Fields& trailers);
  // The reset is sent after as much of the response as can be sent now.
  void reset(Stream& stream, ErrorCode code);
  // Body bytes queued since the last produce().
  size_t queued() const { return queued_; }
  // The flow-control window left after the queued bytes: for one stream, and for the connection.
  size_t send_window(const Stream& stream) const;
  size_t send_window() const;

 private:
  friend struct Callbacks;

  enum class Shutdown : uint8_t { none, announced, acknowledged, final };

  nghttp2_session* raw() const {
    memory_.wake();
    return session_;
  }
  void fail(const Violation& violation);
  void write_frames();
  void write(std::string_view bytes);
  void resume(Stream& stream);
  void return_window(Stream& stream);
  void drop_input(Stream& stream);

  StreamOwner& owner_;
  mutable SessionMemory memory_;
  nghttp2_session* session_;  // owned, and used only through raw()
  FrameGuard guard_;
  List<Stream, Stream> to_reset_;
  Stream* reading_ = nullptr;  // the stream whose header block is being decoded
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
  bool window_updated_ = false;
  bool terminated_ = false;
  bool broken_ = false;
};

}  // namespace proxyd::http2
