#pragma once

#include "core/base/recycler.h"
#include "handlers/cache/cache_context.h"
#include "handlers/cache/recorder.h"
#include "request/call_owner.h"
#include "request/handler.h"

namespace proxyd::cache {

// The request that a Fetch is made for. Any of these may call Fetch::leave().
class FetchClient {
 public:
  virtual bool has_stale_fallback() const = 0;
  virtual void on_queued() = 0;
  virtual void on_interim(http::ResponseHead& head) = 0;
  // `status` is 0 if the backend gave none, and `fault` is null if it did. It may come after on_response().
  virtual void on_failed(uint16_t status, const http::Fault* fault) = 0;
  // The stale response still holds. `head` is its new head, and lasts as long as the fetch.
  virtual void on_validated(http::ResponseHead& head) = 0;
  // The client now either calls relay_to(), or reads the body from the fetch. With no `refusal`, the response
  // is being stored, and only reading will do.
  virtual void on_response(http::ResponseHead& head, telemetry::CacheReason refusal) = 0;
  virtual void on_body_progress() = 0;

 protected:
  ~FetchClient() = default;
};

// One request to the backend on the cache's behalf. It stores the response at the backend's pace, and needs
// nothing of the request that began it, so it can go on for other clients once that one has left.
class Fetch final : public BackgroundWork, public Source, http::Stream, public Pooled {
 public:
  // With no `client`, the fetch works in the background.
  Fetch(request::Request& request, FetchClient* client, Slot slot, const Options& options,
        std::shared_ptr<Pin> claim);

  // These two may be used to change the request until start().
  http::RequestHead& head() { return owner_.head; }
  Recorder& recorder() { return recorder_; }
  void start(request::Request& request, request::HandlerChain action);

  // Passes the rest of the response to `stream`, at its pace.
  void relay_to(http::Stream& stream) { relay_ = &stream; }
  // Unless the response is being stored, offsets must not decrease.
  Read read(uint64_t offset, size_t most) override;
  // Known once the whole body has arrived.
  std::optional<uint64_t> size() const { return has_ended_ ? std::optional(received_) : std::nullopt; }
  const http::Fields& trailers() const { return trailers_; }
  const request::BackendTrace& trace() const { return owner_.trace; }

  void on_credit();
  void on_half_closed(bool has_left);
  const http::Responder* call() const { return call_.get(); }
  // The client needs no more. If it `is_answered`, a response that is being stored is finished even if nobody
  // else waits for it.
  void leave(request::Request& request, bool is_answered);

  void drop() override;
  bool is_needed() const override;

 private:
  http::BodyRead read_body(size_t /*most*/) override { return {http::BodyRead::Kind::end}; }
  bool rewind_body() override { return true; }
  void on_queued() override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override;
  io::Socket* splice_target() override { return relay_ != nullptr ? relay_->splice_target() : nullptr; }
  void note_spliced(size_t count) override;
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  void take_head(http::ResponseHead& head);
  void fail(uint16_t status, const http::Fault* fault);
  // Whether a failure leaves nobody without a response.
  bool can_do_without() const { return client_ == nullptr || client_->has_stale_fallback(); }
  bool is_storing() const { return is_recorded_ && !recorder_.fill()->is_over(); }
  void drop_tail_before(uint64_t offset);
  void detach();
  void review();
  void advance_soon() { worker_.loop.defer(advance_); }
  void advance();

  request::WorkerContext& worker_;
  CacheContext& context_;
  FetchClient* client_;
  std::shared_ptr<const void> config_;  // until the final head
  InlineArena<1024> arena_;
  request::CallOwner owner_{arena_};
  Recorder recorder_;
  http::ResponderPtr call_;
  http::Stream* relay_ = nullptr;
  http::ResponseHead* head_to_deliver_ = nullptr;
  Chain tail_;  // the end of what has arrived, which neither the store nor the client has yet
  uint64_t received_ = 0;
  http::Fields trailers_{arena_};
  Instant last_wanted_;
  // The response.
  bool is_recorded_ = false;   // its fill began, and may have failed since
  bool is_concluded_ = false;  // the recorder knows how that fill ended
  bool has_length_ = false;
  bool has_ended_ = false;
  // The client.
  bool owes_half_close_ = false;  // to the call, if the response is relayed
  bool is_abandoned_ = false;     // the client left without its answer
  bool is_detached_ = false;
  bool is_dropped_ = false;
  io::Deferred advance_{Callback::to<&Fetch::advance>(this)};
  Timer review_{Callback::to<&Fetch::review>(this)};
};

}  // namespace proxyd::cache
