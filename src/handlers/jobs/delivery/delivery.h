#pragma once

#include "handlers/backend/call.h"
#include "handlers/jobs/delivery/delivery_policy.h"

namespace proxyd::jobs {

// A queue's settings, with the pools that keep their config alive.
struct DeliveryConfig {
  std::shared_ptr<backend::Pools> pools;
  const config::JobQueue* queue = nullptr;

  const config::Backend& backend() const { return pools->config().backends[queue->backend]; }
};

// One attempt to deliver a job to its backend. Destruction cancels the attempt.
class Delivery final : Pinned, http::Stream {
 public:
  // Receives the outcome, with `id` and `lease` unset. It may be called from inside start(), and must not
  // destroy the delivery.
  using Done = std::function<void(op::EndLease)>;

  Delivery(backend::CallContext& context, DeliveryConfig config, Job job, Done done);

  void start();
  // Ends the attempt, with an outcome that makes the job due again at once.
  void interrupt();

  // True if a server may have seen the request.
  bool has_reached_server() const;

 private:
  http::BodyRead read_body(size_t max_size) override;
  bool rewind_body() override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  void on_timeout();
  void fail(bool reached_server, std::string error);
  Verdict apply_attempt_limit(Verdict verdict) const;
  void finish(op::EndLease outcome);

  backend::CallContext& context_;
  DeliveryConfig config_;
  Job job_;
  Done done_;
  Arena arena_;
  http::RequestHead request_{arena_};
  size_t body_sent_ = 0;
  Instant began_;
  op::EndLease answered_;  // the outcome to report if the answer arrives in full
  Duration retry_after_{};
  request::BackendTrace trace_;
  Timer timeout_{Callback::to<&Delivery::on_timeout>(this)};
  std::unique_ptr<backend::Call, http::Responder::Canceller> call_;
};

}  // namespace proxyd::jobs
