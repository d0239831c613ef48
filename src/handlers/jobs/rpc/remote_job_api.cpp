#include "handlers/jobs/rpc/remote_job_api.h"

#include <list>

#include "handlers/jobs/rpc/rpc_call.h"

namespace proxyd::jobs {
namespace {

// An RpcCall whose request and reply bodies are held in memory.
class BufferedCall final : Pinned, RpcCallHandler {
 public:
  BufferedCall(RpcClient& rpc, std::list<BufferedCall>& calls, JobApi::Done done)
      : loop_(rpc.loop), calls_(calls), done_(std::move(done)), rpc_call_(rpc, *this) {}
  ~BufferedCall() = default;

  void start(std::string_view queue, Operation operation) {
    if (std::string* body = body_of(operation)) body_ = std::move(*body);
    rpc_call_.start(queue, operation, body_.size());
  }

 private:
  http::BodyRead read_body(size_t max_size) override {
    Slice piece = Slice::copy_of(std::string_view(body_).substr(sent_, max_size));
    sent_ += piece.size();
    return {http::BodyRead::Kind::data, std::move(piece)};
  }
  void rewind_body() override { sent_ = 0; }
  size_t credit(size_t wanted) override { return wanted; }
  void on_body(Slice bytes, bool is_last) override {
    if (std::string* body = body_of(*reply_)) *body += bytes.view();
    if (is_last) loop_.defer(ending_);
  }
  void on_reply(Reply reply, uint64_t body_size) override {
    reply_ = std::move(reply);
    if (body_size == 0) loop_.defer(ending_);
  }
  void on_failed(const Error& error) override {
    reply_ = error;
    loop_.defer(ending_);
  }

  // Destroys this object before calling `done`, since `done` may destroy the RemoteJobApi.
  void end() {
    const JobApi::Done done = std::move(done_);
    Result<Reply> reply = std::move(reply_);
    calls_.remove_if([this](const BufferedCall& call) { return &call == this; });
    done(std::move(reply));
  }

  io::Loop& loop_;
  std::list<BufferedCall>& calls_;
  JobApi::Done done_;
  std::string body_;
  size_t sent_ = 0;
  Result<Reply> reply_ = Reply();
  RpcCall rpc_call_;
  io::Deferred ending_{Callback::to<&BufferedCall::end>(this)};
};

}  // namespace

// The connections and the calls in flight, kept out of the header.
class RemoteJobApi::State {
 public:
  explicit State(io::Loop& loop) : rpc(loop) {}

  RpcClient rpc;
  std::list<BufferedCall> calls;
};

RemoteJobApi::RemoteJobApi(io::Loop& loop, os::SharedFd runner_socket_client)
    : state_(std::make_unique<State>(loop)) {
  state_->rpc.runner_socket = std::move(runner_socket_client);
}

RemoteJobApi::~RemoteJobApi() = default;

void RemoteJobApi::perform(std::string_view queue, Operation operation, Done done) {
  state_->calls.emplace_back(state_->rpc, state_->calls, std::move(done)).start(queue, std::move(operation));
}

}  // namespace proxyd::jobs
