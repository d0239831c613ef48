#pragma once

#include "core/io/unpaused_timer.h"
#include "core/os/shared_fd.h"
#include "handlers/backend/connection_pool.h"
#include "handlers/jobs/rpc/fair_semaphore.h"
#include "handlers/jobs/rpc/messages.h"
#include "protocol/http/stream.h"

namespace proxyd::jobs {

// One process's connections to the runner, and the limits on their number.
struct RpcClient : Pinned {
  static constexpr uint64_t kMaxConnections = 256;
  static constexpr uint64_t kMaxResultConnections = 64;

  explicit RpcClient(io::Loop& own_loop) : loop(own_loop) {}

  io::Loop& loop;
  os::SharedFd runner_socket;
  FairSemaphore general_permits{loop, kMaxConnections};
  // Results have a separate limit, since they move at a client's pace and must not delay submissions.
  FairSemaphore result_permits{loop, kMaxResultConnections};
  backend::ConnectionPool idle{loop};
};

// Supplies an RpcCall's request body and receives its reply. A callback may stop the call, but must not
// destroy it.
class RpcCallHandler {
 public:
  // These four work as in http::Stream, for the request's body and then the reply's.
  virtual http::BodyRead read_body(size_t max_size) = 0;
  virtual void rewind_body() = 0;
  virtual size_t credit(size_t wanted) = 0;
  virtual void on_body(Slice bytes, bool is_last) = 0;

  // If `body_size` is zero the call has ended, and the handler may start it again from here.
  virtual void on_reply(Reply reply, uint64_t body_size) = 0;
  virtual void on_failed(const Error& error) = 0;

 protected:
  ~RpcCallHandler() = default;
};

// Sends one operation to the runner. It resends the request if the connection breaks, so it survives a change
// of runners.
class RpcCall final : Pinned, io::SocketHandler {
 public:
  // The error code for a reply whose body stopped part-way. The caller may request the rest.
  static constexpr int kInterrupted = EINTR;

  RpcCall(RpcClient& rpc, RpcCallHandler& handler) : rpc_(rpc), handler_(handler) {}
  ~RpcCall() = default;

  // The request body comes from the handler, not from `operation`.
  void start(std::string_view queue, const Operation& operation, uint64_t body_size);
  // Call when the handler may have more body or more credit.
  void resume();
  // Cancels the call. The handler gets no further callbacks.
  void stop();

 private:
  enum class Phase : uint8_t { stopped, disconnected, sending, receiving };

  void on_received(Slice bytes) override;
  void on_input_ended() override { on_broken(); }
  void on_receive_failed(int /*error*/) override { on_broken(); }
  void on_send_failed(int /*error*/) override { on_broken(); }
  void on_drained() override { send_body(); }

  void send_request();
  void send_body();
  void take_reply(Result<Reply> reply, Slice early);
  void take_body(Slice bytes);
  void receive_body();
  void on_broken();
  void interrupt();
  void send_later(Duration pause);
  void finish();
  void fail(const Error& error);
  void on_deadline();

  RpcClient& rpc_;
  RpcCallHandler& handler_;
  Phase phase_ = Phase::stopped;
  std::string request_;
  uint64_t body_size_ = 0;
  uint64_t body_left_ = 0;  // bytes left to send, and then left to receive
  uint32_t tries_ = 0;
  bool can_resume_ = false;
  FrameHead reply_head_;
  io::SocketPtr socket_;
  FairSemaphore::Permit permit_{Callback::to<&RpcCall::send_request>(this),
                                Callback::to<&RpcCall::interrupt>(this)};
  Timer pause_{Callback::to<&RpcCall::send_request>(this)};
  io::UnpausedTimer deadline_{rpc_.loop, Callback::to<&RpcCall::on_deadline>(this)};
};

}  // namespace proxyd::jobs
