#pragma once

#include "core/io/unpaused_timer.h"
#include "core/os/shared_fd.h"
#include "handlers/backend/connection_pool.h"
#include "handlers/jobs/rpc/fair_semaphore.h"
#include "handlers/jobs/rpc/messages.h"
#include "protocol/http/stream.h"

namespace proxyd::jobs {

// One process's links to the runner.
struct RpcClient : Pinned {
  static constexpr uint64_t kMost = 256;
  static constexpr uint64_t kMostForResults = 64;

  explicit RpcClient(io::Loop& own_loop) : loop(own_loop) {}

  io::Loop& loop;
  os::SharedFd runner_socket;
  FairSemaphore in_use{loop, kMost};
  // Apart, since these may go at a client's pace, and must not hold up submissions.
  FairSemaphore for_results{loop, kMostForResults};
  backend::ConnectionPool idle{loop};
};

// Any of these may stop the inquiry, but none may destroy it.
class RpcCallHandler {
 public:
  // As in http::Stream, for the question's body and for the answer's.
  virtual http::BodyRead read_body(size_t most) = 0;
  virtual void rewind_body() = 0;
  virtual size_t credit(size_t wanted) = 0;
  virtual void on_body(Slice bytes, bool is_last) = 0;

  // With no body to follow, this is the end, and it may start the inquiry again.
  virtual void on_reply(Reply reply, uint64_t body_size) = 0;
  virtual void on_failed(const Error& error) = 0;

 protected:
  ~RpcCallHandler() = default;
};

// One operation at the runner. It is asked again if its link breaks, so it outlasts a change of runners.
class RpcCall final : Pinned, io::SocketHandler {
 public:
  // The code of the error for an answer whose body stopped part-way, and whose rest may be asked for.
  static constexpr int kInterrupted = EINTR;

  RpcCall(RpcClient& rpc, RpcCallHandler& handler) : rpc_(rpc), handler_(handler) {}
  ~RpcCall() = default;

  // The body comes from the inquirer, not from `operation`.
  void start(std::string_view queue, const Operation& operation, uint64_t body_size);
  // The inquirer may have more body, or more credit.
  void resume();
  // The inquirer hears no more.
  void stop();

 private:
  enum class Phase : uint8_t { over, unlinked, asking, answering };

  void on_received(Slice bytes) override;
  void on_input_ended() override { on_broken(); }
  void on_receive_failed(int /*error*/) override { on_broken(); }
  void on_send_failed(int /*error*/) override { on_broken(); }
  void on_drained() override { send_body(); }

  void ask();
  void send_body();
  void take_answer(Result<Reply> answer, Slice early);
  void take_body(Slice bytes);
  void receive_body();
  void on_broken();
  void interrupt();
  void ask_later(Duration pause);
  void finish();
  void fail(const Error& error);
  void on_deadline();

  RpcClient& rpc_;
  RpcCallHandler& handler_;
  Phase phase_ = Phase::over;
  std::string question_;
  uint64_t body_size_ = 0;
  uint64_t body_left_ = 0;  // to send, and then to receive
  uint32_t tries_ = 0;
  bool can_resume_ = false;
  FrameHead answer_;
  io::SocketPtr socket_;
  FairSemaphore::Permit link_claim_{Callback::to<&RpcCall::ask>(this),
                                    Callback::to<&RpcCall::interrupt>(this)};
  Timer pause_{Callback::to<&RpcCall::ask>(this)};
  io::UnpausedTimer deadline_{rpc_.loop, Callback::to<&RpcCall::on_deadline>(this)};
};

}  // namespace proxyd::jobs
