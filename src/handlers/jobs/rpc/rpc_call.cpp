#include "handlers/jobs/rpc/rpc_call.h"

#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

// The time allowed for the reply to start, and then between its pieces.
constexpr Duration kReplyTimeout = 15s;
constexpr Duration kIdleTimeout = 5s;
constexpr Duration kRetryPause = 20ms;
// Enough retries for the runner to apply a reload that reached this process first.
constexpr uint32_t kMaxTries = 100;

}  // namespace

void RpcCall::start(std::string_view queue, const Operation& operation, uint64_t body_size) {
  request_ = encode_request(queue, operation, body_size);
  body_size_ = body_size;
  tries_ = 0;
  phase_ = Phase::disconnected;
  deadline_.arm(kReplyTimeout);
  const auto* get = std::get_if<op::Get>(&operation);
  can_resume_ = get != nullptr && get->can_resume;
  FairSemaphore& semaphore = get != nullptr && get->with_answer ? rpc_.result_permits : rpc_.general_permits;
  if (permit_.acquire(semaphore, client_of(operation), 1)) send_request();
}

void RpcCall::send_request() {
  if (tries_ == 0) socket_ = rpc_.idle.take();
  if (!socket_) {
    Result<os::Fd> connection = connect_to_runner(rpc_.runner_socket ? rpc_.runner_socket->get() : -1);
    if (!connection) return send_later(kRetryPause);
    socket_ = rpc_.loop.adopt(std::move(*connection), *this);
  }
  phase_ = Phase::sending;
  reply_head_ = {};
  body_left_ = body_size_;
  if (tries_++ > 0) handler_.rewind_body();
  socket_->set_handler(*this);
  socket_->output().append(request_);
  socket_->receive(kSmallSize);
  send_body();
}

void RpcCall::send_body() {
  while (phase_ == Phase::sending && body_left_ > 0) {
    const size_t room = socket_->send_room(std::min<uint64_t>(body_left_, kBulkSize));
    if (room == 0) break;
    http::BodyRead read = handler_.read_body(room);
    if (phase_ != Phase::sending || read.kind != http::BodyRead::Kind::data) break;
    body_left_ -= read.bytes.size();
    socket_->output().append(std::move(read.bytes));
  }
  if (phase_ == Phase::sending && !socket_->output().empty()) socket_->flush();
}

void RpcCall::resume() { phase_ == Phase::receiving ? receive_body() : send_body(); }

void RpcCall::on_received(Slice bytes) {
  if (phase_ == Phase::receiving) return take_body(std::move(bytes));
  std::string_view rest = bytes.view();
  const bool fits = reply_head_.take(rest);
  if (fits && !reply_head_.is_complete()) return socket_->receive(kSmallSize);
  std::optional<Result<Reply>> reply = fits ? decode_reply(reply_head_.record()) : std::nullopt;
  if (!reply || rest.size() > reply_head_.body_size())
    return fail({"the job runner's answer is damaged", EPROTO});
  bytes.drop_front(bytes.size() - rest.size());
  take_reply(std::move(*reply), std::move(bytes));
}

void RpcCall::take_reply(Result<Reply> reply, Slice early) {
  if (!reply && reply.error().code == JobApi::kQueueElsewhere && tries_ < kMaxTries)
    return send_later(kRetryPause);
  const uint64_t size = body_left_ = reply ? reply_head_.body_size() : 0;
  phase_ = Phase::receiving;
  if (size == 0) finish();
  if (size > 0 && can_resume_) permit_.allow_revocation(size);
  if (!reply) return handler_.on_failed(reply.error());
  handler_.on_reply(std::move(*reply), size);
  if (size > 0 && phase_ == Phase::receiving) take_body(std::move(early));
}

void RpcCall::take_body(Slice bytes) {
  if (bytes.size() > body_left_) return fail({"the job runner's answer is too long", EPROTO});
  body_left_ -= bytes.size();
  const bool is_last = body_left_ == 0;
  if (is_last) finish();
  if (!bytes.empty()) handler_.on_body(std::move(bytes), is_last);
  if (!is_last && phase_ == Phase::receiving) receive_body();
}

void RpcCall::receive_body() {
  const size_t credit = handler_.credit(kBulkSize);
  if (phase_ != Phase::receiving) return;
  if (credit == 0) return deadline_.cancel();
  deadline_.arm(kReplyTimeout);
  socket_->receive(std::max(credit, kSmallSize));
}

void RpcCall::on_broken() {
  if (phase_ == Phase::receiving) return interrupt();
  if (tries_ >= kMaxTries) return fail({"the job runner went away", ECONNRESET});
  send_later(tries_ == 1 ? Duration() : kRetryPause);
}

void RpcCall::interrupt() { fail({"the job runner's answer was cut short", kInterrupted}); }

void RpcCall::send_later(Duration pause) {
  socket_.reset();
  phase_ = Phase::disconnected;
  rpc_.loop.arm(pause_, pause);
}

void RpcCall::finish() {
  rpc_.idle.put(std::move(socket_), kIdleTimeout);
  stop();
}

void RpcCall::stop() {
  phase_ = Phase::stopped;
  socket_.reset();
  permit_.release();
  pause_.cancel();
  deadline_.cancel();
}

void RpcCall::fail(const Error& error) {
  stop();
  handler_.on_failed(error);
}

void RpcCall::on_deadline() { fail({"the job runner did not answer in time", ETIMEDOUT}); }

}  // namespace proxyd::jobs
