#pragma once

#include <memory>

#include "core/base/recycler.h"
#include "handlers/backend/address_fallback.h"
#include "handlers/backend/call_context.h"
#include "handlers/backend/call_slot.h"
#include "handlers/backend/detached_stream.h"
#include "handlers/backend/failure_reporter.h"
#include "handlers/backend/held_answer.h"
#include "handlers/backend/retry_policy.h"

namespace proxyd::backend {

// Gets one request answered by a backend, in any protocol. It takes a slot, has that server's Transport open
// an attempt, relays between the attempt and the stream, and tries again when its RetryPolicy says so.
//
// A cancelled call carries on, detached from its client, in three cases: until a server that is working in a
// slot answers, until a server that has answered with success has the rest of the body, and until a script
// that has sent its whole response ends.
class Call final : public http::Responder,
                   http::Stream,
                   AttemptObserver,
                   CallSlot::Observer,
                   StreamingRequest,
                   public io::Disposable,
                   public Pooled {
 public:
  Call(CallContext& context, std::shared_ptr<Pool> pool, http::Stream& stream, const CallParams& params);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  bool is_queued() const override;
  bool holds_up_others() const override;
  bool keeps_server_busy() const { return attempt_ && attempt_->keeps_server_busy(); }

 private:
  void cancel() override;

  // The attempt sees the call as its stream, since it may outlast the client's.
  http::BodyRead read_body(size_t most) override;
  const http::Fields& request_trailers() const override { return stream_->request_trailers(); }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return is_holding() ? wanted : stream_->credit(wanted); }
  void send_data(Slice bytes) override;
  io::Socket* splice_target() override { return is_holding() ? nullptr : stream_->splice_target(); }
  void note_spliced(size_t count) override { stream_->note_spliced(count); }
  void send_end(const http::Fields& trailers) override { on_answered(trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_sending_began(Instant when) override;
  void on_body_sent() override;
  bool may_keep_connection() override { return !has_slots_ || !slot_.should_close_connection(); }
  void on_answered_early(const http::Fields& trailers) override;
  void on_answered(const http::Fields& trailers) override;
  http::Stream& on_upgraded() override;
  void on_failed(const Failure& failure) override;

  void on_slot_queued() override { stream_->on_queued(); }
  void on_slot_granted() override;
  void on_slot_refused(const http::Fault& fault) override;

  bool is_covered_by(const balance::ReclaimRequest& claim) const override;
  void reclaim_slot() override;

  void open_attempt(bool needs_new_connection);
  void pause(Duration time);
  void on_delay_over();
  bool wait_for_descriptor();
  void wait_for_backlog();
  void record_failure(const Failure& failure);
  void retry_or_give_up(const Failure& failure);
  bool hold_for_retry(const http::ResponseHead& head);
  bool is_holding() const { return held_ && held_->is_arriving(); }
  void retry_without_answer();
  void try_again();
  void on_upload_failed(const http::Fault& fault);
  void use_server(std::shared_ptr<Server> server);
  void set_streaming(bool is_streaming);
  void note_departure();
  void release_slot();
  void give_up(const http::Fault& fault);
  void finish();

  CallContext& context_;
  io::Loop& loop_;
  http::Stream* stream_;  // the client's stream, or detached_; null once finished
  CallParams params_;     // once detached, nothing that this refers to may be used
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<Server> server_;
  CallSlot slot_{loop_, *pool_, params_, *this};
  RetryPolicy retries_{*pool_, params_};
  AddressFallback fallback_;
  FailureReporter reporter_;
  uint32_t stale_failures_ = 0;
  bool has_slots_;
  bool was_dropped_ = false;  // by some server, which had the request
  bool half_closed_ = false;
  bool awaits_body_ = false;  // from the client
  bool answer_began_ = false;
  bool response_ended_ = false;  // the stream has been sent the end, though the attempt is still uploading
  bool is_pausing_ = false;      // for the server. The slot is kept, so that other requests queue in order.
  Timer delay_{Callback::to<&Call::on_delay_over>(this)};  // until the next attempt in the same slot
  std::unique_ptr<DetachedStream> detached_;
  std::unique_ptr<HeldAnswer> held_;  // the latest answer that was rejected, unless it was lost
  AttemptPtr attempt_;
};

}  // namespace proxyd::backend
