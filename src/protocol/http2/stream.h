#pragma once

#include "core/base/callback.h"
#include "core/base/chain.h"
#include "core/base/intrusive_list.h"
#include "protocol/http2/frame_guard.h"
#include "protocol/http2/request_reader.h"

namespace proxyd::http2 {

// A session's state for one stream. The owner must keep it until it is closed, or until the session is done
// with.
class Stream : public ListNode<Stream> {
 public:
  // `on_change` is called from inside the session's receive() or produce(), so it should only schedule work.
  Stream(http::RequestHead& head, uint64_t max_header, Callback on_change)
      : request_(head, max_header), response_trailers_(head.fields.arena()), on_change_(on_change) {}

  RequestReader& request() { return request_; }
  const RequestReader& request() const { return request_; }
  // Whether the whole request has arrived, though some of its body may be unread.
  bool request_ended() const { return request_ended_; }
  size_t unread() const { return input_.size(); }
  uint64_t bytes_received() const { return bytes_received_; }

  size_t unsent() const { return output_.size(); }
  uint64_t bytes_sent() const { return bytes_sent_; }
  // The response's last frame has been produced.
  bool response_sent() const { return response_sent_; }
  bool closed() const { return closed_; }
  // Whether the session reset the stream because the client broke the protocol.
  bool malformed() const { return malformed_; }

 private:
  friend class Session;
  friend struct Callbacks;

  RequestReader request_;
  http::Fields response_trailers_;
  Callback on_change_;
  Chain input_;
  Chain output_;
  uint64_t bytes_received_ = 0;
  uint64_t bytes_sent_ = 0;
  size_t window_owed_ = 0;  // for bytes that have left input_
  int32_t id_ = 0;
  ErrorCode reset_code_ = ErrorCode::none;
  bool request_ended_ = false;
  bool ignoring_body_ = false;
  bool held_back_ = false;
  bool wide_ = false;
  bool accepts_data_ = false;
  bool awaits_data_ = false;  // nghttp2 has found nothing to send, and must be told when there is
  bool output_ended_ = false;
  bool response_sent_ = false;
  bool closed_ = false;
  bool malformed_ = false;
};

}  // namespace proxyd::http2
