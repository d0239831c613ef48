#pragma once

#include "handlers/cache/forwarder.h"
#include "services/cache/waiter.h"

namespace proxyd::cache {

// Decides how a GET or a HEAD is answered: from the store, by waiting for another request, or by the backend.
class CacheResponder final : public request::ForwardingResponder {
 public:
  CacheResponder(request::Request& request, ResumeFilter& stream, const CachedRequest& cached);

  void start() override { advance(); }
  void on_credit() override;
  void on_half_closed() override;
  bool is_queued() const override;
  bool holds_up_others() const override;

 private:
  void cancel() override;

  void advance();
  // These two return false if the request must wait, or has been dealt with.
  bool open_store();
  bool end_wait();
  // These two return false if the store must be searched again.
  bool decide();
  bool take_turn(Store::Company company);

  bool send_if_allowed(const StoredHead& stored);
  Store::Company choose_company() const;
  void forward(std::shared_ptr<Pin> claim);
  void answer_with(http::ResponderPtr responder);
  Fetch* fetch() const { return forwarder_ ? forwarder_->fetch() : nullptr; }
  io::Loop& loop() const { return request().worker.loop; }

  Attempt attempt_;
  Waiter waiter_{loop(), Callback::to<&CacheResponder::advance>(this)};
  Timer timer_{Callback::to<&CacheResponder::advance>(this)};
  std::unique_ptr<Forwarder> forwarder_;
  Instant began_ = loop().now();
  telemetry::CacheReason miss_ = telemetry::CacheReason::none;  // what the store last lacked
  uint8_t answers_waited_for_ = 0;
  bool has_waited_ = false;
  bool is_waiting_ = false;
  bool has_backend_failed_ = false;
  bool is_half_closed_ = false;
};

}  // namespace proxyd::cache
