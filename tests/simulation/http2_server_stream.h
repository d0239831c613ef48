#pragma once

#include <functional>
#include <optional>

#include "simulation/http2_answer.h"
#include "simulation/ledger.h"

namespace proxyd::sim {

// One stream of an HTTP/2 server. It reads the request, and either refuses it or runs an Http2Answer.
class Http2ServerStream : Pinned {
 public:
  // `wake` makes the server call advance() soon. It may outlive the stream.
  Http2ServerStream(World& world, Ledger& ledger, nghttp2_session* session, int32_t id,
                    std::function<void()> wake)
      : world_(world), ledger_(ledger), session_(session), id_(id), wake_(std::move(wake)) {}

  void take_field(std::string_view name, std::string_view value);
  void take_data(std::string_view bytes);
  // Called at the end of each HEADERS or DATA frame. A server that has sent GOAWAY does not act on a head.
  void take_frame(const nghttp2_frame& frame, bool may_act);
  void advance();
  // Called when proxyd resets the stream, or closes the connection cleanly.
  void on_abandoned();

  // Null until the head has arrived.
  Request* request() const { return request_; }
  // Null unless the server acts on the request.
  Http2Answer* answer() { return answer_ ? &*answer_ : nullptr; }
  bool is_working() const { return answer_ && !answer_->is_over() && !answer_->is_malformed(); }

 private:
  void take_head(bool may_act);
  bool draw_refusal();

  World& world_;
  Ledger& ledger_;
  nghttp2_session* session_;
  int32_t id_;
  std::function<void()> wake_;
  Message message_;
  Request* request_ = nullptr;
  bool is_request_read_ = false;
  std::optional<size_t> refuses_after_;  // this many bytes of the body
  Instant silent_until_;
  std::optional<Http2Answer> answer_;
};

}  // namespace proxyd::sim
