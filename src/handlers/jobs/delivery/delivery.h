#pragma once

#include "handlers/backend/call.h"
#include "handlers/jobs/delivery/delivery_policy.h"

namespace proxyd::jobs {

// A queue's settings, with the config that they lie in.
struct DeliveryConfig {
  std::shared_ptr<backend::Pools> pools;
  const config::JobQueue* queue = nullptr;

  const config::Backend& backend() const { return pools->config().backends[queue->backend]; }
};

// One attempt to have the backend answer a job. Destruction cancels.
class Delivery final : Pinned, http::Stream {
 public:
  // Gets all but the ID and the lease. It may come from inside start(), and may not destroy the delivery.
  using Done = std::function<void(op::EndLease)>;

  Delivery(backend::CallContext& context, DeliveryConfig config, Job job, Done done);

  void start();
  // Ends it now, as an attempt to make again at once.
  void cut();

  // A server may have seen the request.
  bool has_reached_server() const;

 private:
  http::BodyRead read_body(size_t most) override;
  bool rewind_body() override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  void on_timeout();
  void fail(bool reached_server, std::string error);
  Verdict within_attempts(Verdict verdict) const;
  void finish(op::EndLease outcome);

  backend::CallContext& context_;
  DeliveryConfig config_;
  Job job_;
  Done done_;
  Arena arena_;
  http::RequestHead request_{arena_};
  size_t body_sent_ = 0;
  Instant began_;
  op::EndLease answered_;  // the outcome, if the answer that has begun also ends
  Duration delay_asked_{};
  backend::Trace trace_;
  Timer timeout_{Callback::to<&Delivery::on_timeout>(this)};
  std::unique_ptr<backend::Call, http::Responder::Canceller> call_;
};

}  // namespace proxyd::jobs
