#pragma once

#include "backend/attempt.h"
#include "base/recycler.h"
#include "http1/body_decoder.h"
#include "http1/response_parser.h"
#include "io/loop.h"

namespace proxyd::backend {

// An attempt in HTTP/1.1, on the given loop. It reads while it writes, since a server may answer before the
// request ends.
class Fetch final : public Attempt, io::SocketHandler, public io::Disposable, public Pooled {
 public:
  // Connects, unless given a `connection` to reuse.
  Fetch(io::Loop& loop, http::Stream& stream, AttemptObserver& observer, const AttemptPlan& plan,
        io::SocketPtr connection);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  bool keeps_server_busy() const override {
    return phase_ == Phase::awaiting_head && upload_ == Upload::complete;
  }

 private:
  enum class Phase : uint8_t { connecting, awaiting_head, reading_body, over };
  enum class Upload : uint8_t { sending, awaiting_body, complete, cut_short };

  void cancel() override;

  void on_connected(int error) override;
  void on_received(Slice bytes) override;
  io::Shortcut offer_shortcut() override;
  void on_shortcut_taken(size_t count, Slice rest) override;
  void on_input_ended() override;
  void on_receive_failed(int error) override;
  void on_drained() override;
  void on_send_failed(int error) override;

  void send_head();
  void send_body();
  void read_head();
  void read_body();
  void receive_body();
  void note_progress();
  Duration patience() const;
  void arm_timeout();
  void on_timeout();
  void on_closed(int error);
  void succeed();
  void fail(const http::Fault& fault, Reached reached);
  io::SocketPtr stop();

  io::Loop& loop_;
  http::Stream& stream_;
  AttemptObserver& observer_;
  AttemptPlan plan_;
  http1::ResponseParser::Asked asked_{plan_.request.is_head(), plan_.request.opens_websocket};
  io::SocketPtr socket_;
  Timer timer_{Callback::to<&Fetch::on_timeout>(this)};
  Instant progress_at_;
  std::optional<uint64_t> body_unsent_ = plan_.request.framing.content_length;
  uint64_t delivered_ = 0;
  uint64_t sent_before_ = 0;  // on this connection, by earlier requests
  Phase phase_ = Phase::connecting;
  Upload upload_ = Upload::sending;
  bool reused_connection_ = socket_ != nullptr;
  bool answer_began_ = false;
  bool awaiting_credit_ = false;
  bool keep_alive_ = false;
  bool event_stream_ = false;
  Slice input_;
  http1::ResponseParser parser_;
  Arena trailer_arena_;
  http1::BodyDecoder decoder_{http1::Sender::backend, trailer_arena_};
};

}  // namespace proxyd::backend
