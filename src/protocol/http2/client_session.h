#pragma once

#include <array>
#include <optional>

#include "core/base/callback.h"
#include "core/base/chain.h"
#include "core/base/intrusive_list.h"
#include "protocol/http2/response_reader.h"
#include "protocol/http2/session_memory.h"

struct nghttp2_session;

namespace proxyd::http2 {

// A ClientSession's state for one request. The owner must keep it until it has called abandon().
class RequestStream : public ListNode<RequestStream> {
 public:
  // How a stream closed before its response ended.
  enum class Reset : uint8_t { refused, cancelled, needs_http1, other };

  // `on_change` is called from inside the session's receive() or produce(), so it should only schedule work.
  RequestStream(Arena& arena, bool to_head, uint64_t max_header, Callback on_change)
      : response_(arena, to_head, max_header), request_trailers_(arena), on_change_(on_change) {}

  ResponseReader& response() { return response_; }
  // The next of the response's body bytes, or an empty slice.
  Slice take_data() { return input_.take_front(kBulkSize); }
  bool response_ended() const { return response_ended_; }

  // These two say that the frame has been produced.
  bool head_sent() const { return head_sent_; }
  bool request_sent() const { return request_sent_; }
  // Where that last frame ends in the connection's output, counted as for ClientSession::produce().
  uint64_t request_end() const { return request_end_; }
  size_t unsent() const { return output_.size(); }

  bool closed() const { return closed_; }
  Reset reset() const;
  // The error code's name, from a fixed list.
  std::string_view reset_name() const;
  // What is wrong with the response, if anything.
  const http::Fault* fault() const { return fault_; }

 private:
  friend class ClientSession;

  ResponseReader response_;
  http::Fields request_trailers_;
  Callback on_change_;
  Chain input_;
  Chain output_;
  const http::Fault* fault_ = nullptr;
  uint64_t bytes_received_ = 0;
  uint64_t request_end_ = 0;
  uint64_t active_at_ = 0;  // the session's narrow_bytes_ when this was last granted a window
  int32_t id_ = 0;
  uint32_t reset_code_ = 0;
  bool head_sent_ = false;
  bool request_sent_ = false;
  bool awaits_data_ = false;  // nghttp2 has found nothing to send, and must be told when there is
  bool output_ended_ = false;
  bool response_ended_ = false;
  bool closed_ = false;
};

// The client's end of one HTTP/2 connection: bytes in, bytes out, with no socket and no clock. Only receive()
// and produce() make callbacks, and neither may be called from a callback.
//
// The connection's receive window is always open, and each stream's is opened only by grant(). So a stream
// that nobody reads holds up no other.
class ClientSession : Pinned {
 public:
  // What a request's head does not say.
  struct Origin {
    std::string_view default_authority;  // for a request that names no host
    bool is_tls = false;
    std::string_view grpc_timeout;  // if not empty, this replaces the head's
  };

  ClientSession();
  ~ClientSession();

  void receive(const Slice& bytes);
  // Appends every frame that can be sent.
  // `sent_before` counts the connection's bytes that came before those in `out`.
  void produce(Chain& out, uint64_t sent_before = 0);

  // Whether the server's settings have arrived.
  bool greeted() const { return greeted_; }
  uint32_t stream_limit() const;
  // False once the server has sent GOAWAY, has refused a stream, has answered wrongly, or has been sent so
  // many resets that it may take more for an attack.
  bool takes_streams() const;
  bool states_head_limit() const;
  // Whether the server has sent a GOAWAY that accepts some stream, but not this one.
  bool left_before(const RequestStream& stream) const {
    return last_accepted_ > 0 && last_accepted_ < stream.id_;
  }
  // Whether the server has sent RST_STREAM, even if the stream had already closed. Only the latest are known.
  bool was_reset(const RequestStream& stream) const { return reset_ids_[place_of(stream.id_)] == stream.id_; }
  // The name of the error in the server's GOAWAY, from a fixed list. It is empty if there was none.
  std::string_view goaway_error() const;
  // Whether the server has broken the protocol for the whole connection. No stream will get any further.
  bool is_broken() const { return broken_; }
  // Whether a send window may have grown since the last call.
  bool take_window_update() { return std::exchange(window_updated_, false); }
  // Whether any of a response has arrived since the last call.
  bool take_response_frame() { return std::exchange(has_response_frame_, false); }
  // Whether produce() has written any of a request since the last call.
  bool take_request_frame() { return std::exchange(has_request_frame_, false); }
  void ping();
  void say_goodbye();

  // Needs takes_streams(). Returns false if the head is larger than the server allows.
  [[nodiscard]] bool submit(RequestStream& stream, const http::RequestHead& head, const Origin& origin);
  void send_data(RequestStream& stream, Slice bytes);
  void send_end(RequestStream& stream, const http::Fields& trailers);
  // Body bytes that have been queued and not yet produced, over all streams.
  size_t queued() const { return queued_; }
  // How many more bytes flow control would let the stream send now.
  size_t send_window(const RequestStream& stream) const;
  bool has_send_window() const;
  // The size that the stream's receive window should be raised to, or 0 if enough of it is left.
  size_t window_wanted(const RequestStream& stream) const;
  // Lets the server send `window` more bytes of the response, in all.
  void grant(RequestStream& stream, size_t window);
  // The stream's reader has fallen behind, so another stream may have a large window instead.
  void narrow(RequestStream& stream) { set_wide(stream, false); }
  // Forgets the stream, and resets it unless it has closed.
  void abandon(RequestStream& stream);

 private:
  struct Hooks;

  static constexpr size_t kKnownResets = 128;
  static size_t place_of(int32_t stream_id) { return static_cast<size_t>(stream_id) / 2 % kKnownResets; }

  void write(std::string_view bytes);
  void resume(RequestStream& stream);
  size_t window_left(const RequestStream& stream) const;
  bool has_wide_place() const;
  void set_wide(RequestStream& stream, bool is_wide);
  void drop_output(RequestStream& stream);

  SessionMemory memory_;
  nghttp2_session* session_ = nullptr;       // owned
  const Slice* input_ = nullptr;             // during receive()
  Chain* out_ = nullptr;                     // during produce()
  uint64_t sent_before_ = 0;                 // during produce()
  List<RequestStream, RequestStream> wide_;  // those with a large window, the quietest first
  uint64_t narrow_bytes_ = 0;                // received on the other streams
  std::array<int32_t, kKnownResets> reset_ids_{};
  size_t queued_ = 0;
  uint32_t goaway_code_ = 0;
  int32_t last_accepted_ = 0;
  uint32_t resets_ = 0;
  uint8_t wide_streams_ = 0;
  bool greeted_ = false;
  bool window_updated_ = false;
  bool has_response_frame_ = false;
  bool has_request_frame_ = false;
  bool retired_ = false;
  bool broken_ = false;
};

}  // namespace proxyd::http2
