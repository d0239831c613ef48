#include "handlers/jobs/rpc/remote_job_api.h"

#include <list>

#include "handlers/jobs/rpc/rpc_call.h"

namespace proxyd::jobs {
namespace {

// An inquiry whose bodies are whole in memory.
class BufferedCall final : Pinned, RpcCallHandler {
 public:
  BufferedCall(RpcClient& rpc, std::list<BufferedCall>& home, JobApi::Done done)
      : loop_(rpc.loop), home_(home), done_(std::move(done)), rpc_call_(rpc, *this) {}
  ~BufferedCall() = default;

  void start(std::string_view queue, Operation operation) {
    if (std::string* body = body_of(operation)) body_ = std::move(*body);
    rpc_call_.start(queue, operation, body_.size());
  }

 private:
  http::BodyRead read_body(size_t most) override {
    Slice piece = Slice::copy_of(std::string_view(body_).substr(sent_, most));
    sent_ += piece.size();
    return {http::BodyRead::Kind::data, std::move(piece)};
  }
  void rewind_body() override { sent_ = 0; }
  size_t credit(size_t wanted) override { return wanted; }
  void on_body(Slice bytes, bool is_last) override {
    if (std::string* body = body_of(*answer_)) *body += bytes.view();
    if (is_last) loop_.defer(ending_);
  }
  void on_reply(Reply reply, uint64_t body_size) override {
    answer_ = std::move(reply);
    if (body_size == 0) loop_.defer(ending_);
  }
  void on_failed(const Error& error) override {
    answer_ = error;
    loop_.defer(ending_);
  }

  // This goes first, since `done` may destroy the desk.
  void end() {
    const JobApi::Done done = std::move(done_);
    Result<Reply> answer = std::move(answer_);
    home_.remove_if([this](const BufferedCall& errand) { return &errand == this; });
    done(std::move(answer));
  }

  io::Loop& loop_;
  std::list<BufferedCall>& home_;
  JobApi::Done done_;
  std::string body_;
  size_t sent_ = 0;
  Result<Reply> answer_ = Reply();
  RpcCall rpc_call_;
  io::Deferred ending_{Callback::to<&BufferedCall::end>(this)};
};

}  // namespace

class RemoteJobApi::State {
 public:
  explicit State(io::Loop& loop) : rpc(loop) {}

  RpcClient rpc;
  std::list<BufferedCall> errands;
};

RemoteJobApi::RemoteJobApi(io::Loop& loop, os::SharedFd runner_socket_client)
    : state_(std::make_unique<State>(loop)) {
  state_->rpc.runner_socket = std::move(runner_socket_client);
}

RemoteJobApi::~RemoteJobApi() = default;

void RemoteJobApi::perform(std::string_view queue, Operation operation, Done done) {
  state_->errands.emplace_back(state_->rpc, state_->errands, std::move(done))
      .start(queue, std::move(operation));
}

}  // namespace proxyd::jobs
