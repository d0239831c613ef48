#pragma once

#include <optional>

#include "handlers/backend/attempt.h"
#include "handlers/backend/http1/round_trip_types.h"
#include "protocol/http1/body_decoder.h"

namespace proxyd::backend {

// Writes one request to a server in HTTP/1.1, and tracks how much of it the server has received.
class RequestSender {
 public:
  // `socket` belongs to the round trip and becomes null when that stops, which any call on the stream may
  // cause.
  RequestSender(const io::SocketPtr& socket, const http::RequestHead& request);

  void write_head(const RoundTripPlan& plan);
  // Sends at most kBulkSize bytes. The owner calls this again when they have drained.
  void send_body(http::Stream& stream);
  // Returns false unless the sender was waiting for the stream.
  bool resume();
  void note_send_failed() { state_ = State::cut_short; }

  bool has_more_to_send() const { return state_ == State::sending; }
  bool awaits_stream() const { return state_ == State::awaiting_body && socket_->output().empty(); }
  // The stream has given the whole body, though some may wait in the socket.
  bool has_whole_body() const { return state_ == State::complete; }
  // The framing for the rest of the body, unless its end has been written.
  std::optional<http1::Delimiter> unfinished_body() const {
    return has_whole_body() ? std::nullopt : std::optional(delimiter_);
  }
  // The kernel has the whole request.
  bool has_written_all() const;
  // Some of the request has yet to reach the server, and still can. For a large one, this is a system call.
  bool is_under_way() const;

  // Counts from write_head().
  uint64_t bytes_sent() const { return socket_->bytes_sent() - sent_before_; }
  // The kernel holds megabytes of an upload, and gives no event as the server reads them. So while this is
  // true, the owner must call poll_delivery() to see progress.
  bool needs_polling() const { return socket_->bytes_sent() > std::max(delivered_, large_from()); }
  // True if the server has taken more of a large upload since the last call.
  bool poll_delivery();
  // Whether a reset now would cost the server nothing that it has yet to read.
  bool is_small_and_delivered() const;

 private:
  enum class State : uint8_t { sending, awaiting_body, complete, cut_short };

  uint64_t large_from() const { return sent_before_ + kLargeUpload; }

  const io::SocketPtr& socket_;
  std::optional<uint64_t> body_unsent_;
  uint64_t delivered_ = 0;
  uint64_t sent_before_ = 0;  // on this connection, by earlier requests
  http1::Delimiter delimiter_;
  State state_;
};

}  // namespace proxyd::backend
