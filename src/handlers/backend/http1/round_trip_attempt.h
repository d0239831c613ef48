#pragma once

#include <vector>

#include "core/base/recycler.h"
#include "handlers/backend/call_params.h"
#include "handlers/backend/http1/round_trip_types.h"
#include "handlers/backend/http1/tunnel.h"

namespace proxyd::backend {

// An attempt that runs a round trip, and after a 101 a Tunnel instead. A subclass makes the round trip, and
// decides what becomes of its connection. `Observer` is RoundTripObserver, or derives from it.
template <class Observer>
class RoundTripAttempt : public Attempt, protected Observer, public io::Disposable, public Pooled {
 public:
  void start() override { stage_->start(); }
  void on_body_ready() override { stage_->on_body_ready(); }
  void on_credit() override { stage_->on_credit(); }
  void on_half_closed() override { stage_->on_half_closed(); }
  bool is_queued() const override { return stage_ && stage_->is_queued(); }
  bool holds_up_others() const override { return stage_->holds_up_others(); }
  bool keeps_server_busy() const override { return stage_->keeps_server_busy(); }
  bool owes_body() const override { return stage_->owes_body(); }

 protected:
  RoundTripAttempt(io::Loop& loop, const CallParams& params, AttemptObserver& observer)
      : loop_(loop),
        observer_(observer),
        other_successes_(params.other_successes.begin(), params.other_successes.end()),
        stream_timeout_(params.settings.stream_timeout) {}

  void cancel() override {
    stage_.reset();
    loop_.dispose(this);
  }

  void on_about_to_send() override { observer_.on_sending_began(loop_.now()); }
  void on_body_sent() override { observer_.on_body_sent(); }
  void on_answered_early(const http::Fields& trailers) override { observer_.on_answered_early(trailers); }

  void on_upgraded(Upgraded upgraded) override {
    stage_.reset(new Tunnel(loop_, observer_.on_upgraded(), std::move(upgraded), stream_timeout_));
    stage_->start();
  }

  // The limits for a connection that is closed afterwards.
  static RoundTripLimits limits_of(const CallParams& params) {
    const config::Backend& settings = params.settings;
    return {.connect_timeout = settings.connect_timeout,
            .response_timeout = params.response_timeout,
            .stream_timeout = settings.stream_timeout,
            .thread_timeout = settings.queue.timeout,
            .max_header = settings.max_header};
  }

  io::Loop& loop_;
  AttemptObserver& observer_;
  // These two are copies, since the attempt may outlast its config.
  std::vector<config::StatusRange> other_successes_;
  Duration stream_timeout_;
  AttemptPtr stage_;  // a RoundTrip, a ThreadedRoundTrip or a Tunnel
};

}  // namespace proxyd::backend
