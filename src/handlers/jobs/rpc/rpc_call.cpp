#include "handlers/jobs/rpc/rpc_call.h"

#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

// For the answer to begin, and then for each piece of it.
constexpr Duration kPatience = 15s;
constexpr Duration kIdleTime = 5s;
constexpr Duration kPause = 20ms;
// Enough for a runner to hear of a reload that this process has heard of first.
constexpr uint32_t kMostTries = 100;

}  // namespace

void RpcCall::start(std::string_view queue, const Operation& operation, uint64_t body_size) {
  question_ = encode_request(queue, operation, body_size);
  body_size_ = body_size;
  tries_ = 0;
  phase_ = Phase::unlinked;
  deadline_.arm(kPatience);
  const auto* look = std::get_if<op::Get>(&operation);
  can_resume_ = look != nullptr && look->can_resume;
  FairSemaphore& semaphore = look != nullptr && look->with_answer ? rpc_.for_results : rpc_.in_use;
  if (link_claim_.ask(semaphore, client_of(operation), 1)) ask();
}

void RpcCall::ask() {
  if (tries_ == 0) socket_ = rpc_.idle.take(backend::ConnectionPool::Watch::yes);
  if (!socket_) {
    Result<os::Fd> link = connect_to_runner(rpc_.runner_socket ? rpc_.runner_socket->get() : -1);
    if (!link) return ask_later(kPause);
    socket_ = rpc_.loop.adopt(std::move(*link), *this);
  }
  phase_ = Phase::asking;
  answer_ = {};
  body_left_ = body_size_;
  if (tries_++ > 0) handler_.rewind_body();
  socket_->set_handler(*this);
  socket_->output().append(question_);
  socket_->receive(kSmallSize);
  send_body();
}

void RpcCall::send_body() {
  while (phase_ == Phase::asking && body_left_ > 0) {
    const size_t room = socket_->send_room(std::min<uint64_t>(body_left_, kBulkSize));
    if (room == 0) break;
    http::BodyRead read = handler_.read_body(room);
    if (phase_ != Phase::asking || read.kind != http::BodyRead::Kind::data) break;
    body_left_ -= read.bytes.size();
    socket_->output().append(std::move(read.bytes));
  }
  if (phase_ == Phase::asking && !socket_->output().empty()) socket_->flush();
}

void RpcCall::resume() { phase_ == Phase::answering ? receive_body() : send_body(); }

void RpcCall::on_received(Slice bytes) {
  if (phase_ == Phase::answering) return take_body(std::move(bytes));
  std::string_view rest = bytes.view();
  const bool fits = answer_.take(rest);
  if (fits && !answer_.is_whole()) return socket_->receive(kSmallSize);
  std::optional<Result<Reply>> answer = fits ? decode_reply(answer_.record()) : std::nullopt;
  if (!answer || rest.size() > answer_.body_size())
    return fail({"the job runner's answer is damaged", EPROTO});
  bytes.drop_front(bytes.size() - rest.size());
  take_answer(std::move(*answer), std::move(bytes));
}

void RpcCall::take_answer(Result<Reply> answer, Slice early) {
  if (!answer && answer.error().code == JobApi::kQueueElsewhere && tries_ < kMostTries)
    return ask_later(kPause);
  const uint64_t size = body_left_ = answer ? answer_.body_size() : 0;
  phase_ = Phase::answering;
  if (size == 0) finish();
  if (size > 0 && can_resume_) link_claim_.allow_recall(size);
  if (!answer) return handler_.on_failed(answer.error());
  handler_.on_reply(std::move(*answer), size);
  if (size > 0 && phase_ == Phase::answering) take_body(std::move(early));
}

void RpcCall::take_body(Slice bytes) {
  if (bytes.size() > body_left_) return fail({"the job runner's answer is too long", EPROTO});
  body_left_ -= bytes.size();
  const bool is_last = body_left_ == 0;
  if (is_last) finish();
  if (!bytes.empty()) handler_.on_body(std::move(bytes), is_last);
  if (!is_last && phase_ == Phase::answering) receive_body();
}

void RpcCall::receive_body() {
  const size_t credit = handler_.credit(kBulkSize);
  if (phase_ != Phase::answering) return;
  if (credit == 0) return deadline_.cancel();
  deadline_.arm(kPatience);
  socket_->receive(std::max(credit, kSmallSize));
}

void RpcCall::on_broken() {
  if (phase_ == Phase::answering) return interrupt();
  if (tries_ >= kMostTries) return fail({"the job runner went away", ECONNRESET});
  ask_later(tries_ == 1 ? Duration() : kPause);
}

void RpcCall::interrupt() { fail({"the job runner's answer was cut short", kInterrupted}); }

void RpcCall::ask_later(Duration pause) {
  socket_.reset();
  phase_ = Phase::unlinked;
  rpc_.loop.arm(pause_, pause);
}

void RpcCall::finish() {
  rpc_.idle.put(std::move(socket_), kIdleTime, backend::ConnectionPool::Watch::yes);
  stop();
}

void RpcCall::stop() {
  phase_ = Phase::over;
  socket_.reset();
  link_claim_.release();
  pause_.cancel();
  deadline_.cancel();
}

void RpcCall::fail(const Error& error) {
  stop();
  handler_.on_failed(error);
}

void RpcCall::on_deadline() { fail({"the job runner did not answer in time", ETIMEDOUT}); }

}  // namespace proxyd::jobs
