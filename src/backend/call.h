#pragma once

#include <memory>

#include "backend/attempt.h"
#include "backend/backend.h"
#include "base/recycler.h"
#include "io/thread_pool.h"

namespace proxyd::backend {

// What became of a request, for the logs.
struct Trace {
  std::shared_ptr<Server> server;  // the last one tried
};

// What a worker lends to all its calls.
struct Means {
  io::Loop& loop;
  io::ThreadPool& threads;
  std::function<bool()> free_descriptors;  // closes something, if it can
};

// Gets one request answered by a backend: chooses servers, makes attempts, and tries again where that is
// safe.
class Call final : public http::Responder, AttemptObserver, public io::Disposable, public Pooled {
 public:
  // What it refers to lasts until the call is cancelled, except that `backend` may go once the final head is
  // out.
  struct Order {
    Backend& backend;
    const http::RequestHead& request;
    Trace& trace;
    Duration response_timeout;
  };

  Call(const Means& means, http::Stream& stream, const Order& order);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  bool is_queued() const override { return attempt_ && attempt_->is_queued(); }

 private:
  void cancel() override;

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override;
  void on_upgraded(io::SocketPtr socket, Slice early) override;
  void on_failed(const Failure& failure) override;

  void attempt(std::shared_ptr<Server> server, io::SocketPtr connection);
  bool may_retry(Reached reached) const;
  void wait_for_backlog();
  void wait_for_descriptor(const http::Fault& fault);
  void attempt_again() { attempt(order_.trace.server, order_.trace.server->idle.take()); }

  io::Loop& loop_;
  const Means& means_;
  http::Stream& stream_;
  Order order_;
  AttemptLimits limits_;
  Duration keepalive_;
  config::Dispatch dispatch_;
  uint32_t retries_left_;
  bool reused_connection_ = false;
  Instant began_;
  Timer pause_{Callback::to<&Call::attempt_again>(this)};
  http::ResponderPtr attempt_;
};

}  // namespace proxyd::backend
