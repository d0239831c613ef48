#include "backend/call.h"

#include <algorithm>

#include "backend/faults.h"
#include "backend/fetch.h"
#include "backend/threaded_fetch.h"
#include "backend/tunnel.h"

namespace proxyd::backend {
namespace {

constexpr Duration kDescriptorPause = std::chrono::milliseconds(20);
constexpr Duration kBacklogPause = std::chrono::milliseconds(5);

AttemptLimits limits_of(const config::Backend& settings, Duration response_timeout) {
  return {.connect_timeout = settings.connect_timeout,
          .response_timeout = response_timeout,
          .stream_timeout = settings.stream_timeout,
          .max_header = settings.max_header,
          .keep_alive = settings.keepalive > Duration::zero()};
}

}  // namespace

Call::Call(const Means& means, http::Stream& stream, const Order& order)
    : loop_(means.loop),
      means_(means),
      stream_(stream),
      order_(order),
      limits_(limits_of(order.backend.settings(), order.response_timeout)),
      keepalive_(order.backend.settings().keepalive),
      dispatch_(order.backend.settings().dispatch),
      retries_left_(order.backend.settings().retries) {}

void Call::start() {
  began_ = loop_.now();
  std::shared_ptr<Server> server = order_.backend.choose();
  io::SocketPtr connection = server->idle.take();
  attempt(std::move(server), std::move(connection));
}

void Call::on_body_ready() {
  if (attempt_) attempt_->on_body_ready();
}

void Call::on_credit() {
  if (attempt_) attempt_->on_credit();
}

void Call::cancel() {
  pause_.cancel();
  attempt_.reset();
  loop_.dispose(this);
}

void Call::attempt(std::shared_ptr<Server> server, io::SocketPtr connection) {
  const AttemptPlan plan{order_.request, server->endpoint.address, server->endpoint.authority, limits_};
  order_.trace.server = std::move(server);
  reused_connection_ = connection != nullptr;
  if (dispatch_ == config::Dispatch::threads) {
    attempt_.reset(new ThreadedFetch(loop_, means_.threads, stream_, *this, plan, std::move(connection)));
  } else {
    attempt_.reset(new Fetch(loop_, stream_, *this, plan, std::move(connection)));
  }
  attempt_->start();
}

void Call::on_answered(io::SocketPtr reusable, const http::Fields& trailers) {
  order_.trace.server->last_answer = loop_.now();
  if (reusable) {
    const auto watch =
        dispatch_ == config::Dispatch::loop ? ConnectionPool::Watch::yes : ConnectionPool::Watch::no;
    order_.trace.server->idle.put(std::move(reusable), keepalive_, watch);
  }
  attempt_.reset();
  stream_.send_end(trailers);
}

void Call::on_upgraded(io::SocketPtr socket, Slice early) {
  attempt_.reset(new Tunnel(loop_, stream_, std::move(socket), std::move(early), limits_.stream_timeout));
  attempt_->start();
}

void Call::on_failed(const Failure& failure) {
  attempt_.reset();
  if (failure.reached == Reached::no_connection && failure.fault.system_code == EAGAIN)
    return wait_for_backlog();
  if (failure.fault.system_code == EMFILE) return wait_for_descriptor(failure.fault);
  if (!may_retry(failure.reached) || !stream_.rewind_body()) return stream_.abort(failure.fault);
  // A pooled connection that had gone stale says nothing about its server, so that costs no retry.
  if (reused_connection_ && failure.reached != Reached::no_connection)
    return attempt(order_.trace.server, nullptr);
  --retries_left_;
  attempt(order_.backend.choose_after(*order_.trace.server), nullptr);
}

// A Unix listener with a full backlog is busy, not broken, and the kernel offers no way to wait for it. While
// it goes on answering others, the wait may outlast the time allowed for connecting.
void Call::wait_for_backlog() {
  const Instant last_sign_of_life =
      std::min(order_.trace.server->last_answer, began_ + limits_.response_timeout);
  if (loop_.now() >= std::max(began_, last_sign_of_life) + limits_.connect_timeout)
    return stream_.abort(faults::kConnectTimeout);
  loop_.arm(pause_, kBacklogPause);
}

void Call::wait_for_descriptor(const http::Fault& fault) {
  if (loop_.now() >= began_ + limits_.connect_timeout) return stream_.abort(fault);
  loop_.arm(pause_, means_.free_descriptors() ? Duration() : kDescriptorPause);
}

bool Call::may_retry(Reached reached) const {
  switch (reached) {
    case Reached::no_connection: return retries_left_ > 0 && order_.backend.server_count() > 1;
    case Reached::nothing_sent: return retries_left_ > 0 || reused_connection_;
    case Reached::no_answer:
      return (retries_left_ > 0 || reused_connection_) && order_.request.is_idempotent();
    default: return false;
  }
}

}  // namespace proxyd::backend
