#pragma once

#include <optional>
#include <vector>

#include "core/base/recycler.h"
#include "handlers/backend/http2/shared_connection.h"
#include "handlers/backend/silence_limits.h"
#include "handlers/backend/transport.h"

namespace proxyd::backend {

// One request and its response, on one stream of a SharedConnection. It passes on the response's bytes as
// they come, and opens the stream's window by its own stream's credit.
class Http2Attempt final : public Attempt, StreamUser, public io::Disposable, public Pooled {
 public:
  // The transport owns all of this.
  struct Destination {
    io::Loop& loop;
    ConnectionOwner& connections;
    std::string_view default_authority;
    bool is_tls;
  };

  Http2Attempt(const Destination& destination, const CallParams& params, AttemptOptions options,
               http::Stream& stream, AttemptObserver& observer);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  void detach() override;
  // A gRPC server is told of a cancellation, and stops.
  bool keeps_server_busy() const override {
    return phase_ == Phase::awaiting_head && upload_ == Upload::complete && !is_grpc_;
  }
  bool owes_body() const override { return has_response_ended() || (is_accepted_ && is_under_way()); }

 private:
  enum class Phase : uint8_t {
    awaiting_stream,
    awaiting_head,
    reading_body,
    finishing_upload,  // the response has ended before the request
    awaiting_read,     // the server's kernel has the rest, and the server needs time to read it
    over,
  };
  enum class Upload : uint8_t { sending, awaiting_stream, complete };

  void cancel() override;

  const Wishes& wishes() const override { return wishes_; }
  void on_stream_granted() override;
  void on_stream_changed() override;
  void on_send_room() override;
  void on_connection_lost(const http::Fault& fault, bool is_shared) override;

  bool has_response_ended() const {
    return phase_ == Phase::finishing_upload || phase_ == Phase::awaiting_read;
  }
  // Some of the request has yet to reach the server, and still can. For a large one, this is a system call.
  bool is_under_way() const;
  void note_change() { connection()->note_change(*this); }
  void send_body();
  void on_accepted() { observer_.on_body_sent(); }
  void pass_on_head(http::ResponseHead& head);
  void grant_credit();
  void on_response_ended();
  void on_upload_changed();
  void check_delivery();
  void on_reset();
  void note_progress();
  void on_timeout();
  void succeed();
  Failure failure_of_connection(const http::Fault& fault) const;
  bool may_have_caused_close() const;
  void fail(Failure failure);
  void stop();

  Destination destination_;
  io::Loop& loop_;
  http::Stream& stream_;
  AttemptObserver& observer_;
  const http::RequestHead& request_;  // may be freed once it has been submitted
  // These four are copies, since the attempt may outlast its config.
  Wishes wishes_;
  SilenceLimits silence_;
  std::vector<config::StatusRange> other_successes_;
  std::optional<Instant> deadline_;
  std::optional<Instant> sending_since_;
  uint64_t body_size_ = 0;  // so far
  uint64_t delivered_ = 0;  // of the connection's bytes, at the last check
  Phase phase_ = Phase::awaiting_stream;
  Upload upload_;
  bool is_risky_;  // the request itself may make a server close the connection
  bool is_grpc_;
  bool passes_trailers_;
  bool waited_for_connection_ = false;
  bool answer_began_ = false;
  bool has_response_body_ = false;
  bool awaits_credit_ = false;
  bool is_accepted_ = false;         // the status says that the server wants all of the request
  bool needs_time_to_read_ = false;  // the server got the end of the request late
  InlineArena<768> arena_;
  http2::RequestStream wire_;
  Timer timer_{Callback::to<&Http2Attempt::on_timeout>(this)};
  Timer acceptance_{Callback::to<&Http2Attempt::on_accepted>(this)};
  Timer delivery_check_{Callback::to<&Http2Attempt::check_delivery>(this)};
};

}  // namespace proxyd::backend
