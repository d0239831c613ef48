#pragma once

#include "handlers/cache/attempt.h"
#include "handlers/cache/fetch.h"

namespace proxyd::cache {

// Has the whole response fetched and stored, with no client waiting for it, unless someone else is doing so.
void fetch_in_background(Attempt& attempt);

// Answers a request by asking the backend.
class Forwarder final : FetchClient, Pinned, public Pooled {
 public:
  // `miss` is what the store lacked.
  Forwarder(Attempt& attempt, telemetry::CacheReason miss) : attempt_(attempt), miss_(miss) {}
  ~Forwarder() { stop(); }

  // With no `claim`, the response is not stored. `follows_failure` says that the backend has just failed the
  // request that this one waited for.
  void start(std::shared_ptr<Pin> claim, bool follows_failure);
  void stop();
  // Null once the backend has no more part in the answer.
  Fetch* fetch() const { return fetch_; }

 private:
  bool has_stale_fallback() const override;
  void on_queued() override { stream().on_queued(); }
  void on_interim(http::ResponseHead& head) override { stream().send_head(head); }
  void on_failed(uint16_t status, const http::Fault* fault) override;
  void on_validated(http::ResponseHead& head) override;
  void on_response(http::ResponseHead& head, telemetry::CacheReason refusal) override;
  void on_body_progress() override;

  http::Stream& stream() const { return attempt_.stream; }
  telemetry::CacheStatus status() const;
  void note_backend_head(const http::ResponseHead& head) const;
  bool is_worth_fetching_whole(const http::ResponseHead& partial) const;
  void relay(http::ResponseHead& head, const StatusReport& report);
  void leave_fetch();

  Attempt& attempt_;
  telemetry::CacheReason miss_;
  Fetch* fetch_ = nullptr;  // it frees itself after leave()
  http::ResponderPtr relay_;
  bool asks_for_whole_ = false;  // the client's conditions and range were taken out, and are answered here
};

}  // namespace proxyd::cache
