#include "handlers/backend/http1/http1_transport.h"

#include <vector>

#include "core/base/recycler.h"
#include "handlers/backend/http1/private_connections.h"
#include "handlers/backend/http1/round_trip.h"
#include "handlers/backend/http1/threaded_round_trip.h"
#include "handlers/backend/http1/tunnel.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// Takes a connection, runs a round trip on it, here or on a pool thread, and then puts the connection back.
// After a 101 it runs a Tunnel instead.
class Http1Transport::Http1Attempt final : public Attempt,
                                           ThreadedRoundTripObserver,
                                           public io::Disposable,
                                           public Pooled {
 public:
  Http1Attempt(Http1Transport& transport, TransportContext& context, const CallParams& params,
               AttemptOptions options, http::Stream& stream, AttemptObserver& observer)
      : transport_(transport),
        observer_(observer),
        params_(&params),
        other_successes_(params.other_successes.begin(), params.other_successes.end()),
        keepalive_(params.settings.keepalive),
        stream_timeout_(params.settings.stream_timeout),
        is_private_(options.has_affinity || authenticates_connection(params.request)) {
    const Server& server = transport.server_;
    const RoundTripPlan plan{params.request, server.address,       server.authority,
                             limits(),       transport.tls_.get(), other_successes_};
    const bool may_reuse = !options.needs_new_connection;
    if (uses_threads()) {
      stage_.reset(new ThreadedRoundTrip(transport.loop_, context, stream, *this, plan,
                                         may_reuse ? transport.idle_.take_detached() : Detached(),
                                         {params.client_hash, params.is_exempt}));
    } else {
      stage_.reset(
          new RoundTrip(transport.loop_, stream, *this, plan, may_reuse ? take_connection() : nullptr));
    }
  }

  void start() override { stage_->start(); }
  void on_body_ready() override { stage_->on_body_ready(); }
  void on_credit() override { stage_->on_credit(); }
  void on_half_closed() override { stage_->on_half_closed(); }
  bool is_queued() const override { return stage_->is_queued(); }
  bool holds_up_others() const override { return stage_->holds_up_others(); }
  bool keeps_server_busy() const override { return stage_->keeps_server_busy(); }
  bool owes_body() const override { return stage_->owes_body(); }
  void detach() override { params_ = nullptr; }

 private:
  void cancel() override {
    stage_.reset();
    transport_.loop_.dispose(this);
  }

  void on_about_to_send() override { on_sending_began(transport_.loop_.now()); }
  void on_sending_began(Instant when) override { observer_.on_sending_began(when); }
  void on_body_sent() override { observer_.on_body_sent(); }
  void on_answered_early(const http::Fields& trailers) override { observer_.on_answered_early(trailers); }

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override {
    if (reusable && params_ != nullptr) keep_connection(std::move(reusable));
    observer_.on_answered(trailers);
  }

  void on_connection_free(Detached connection) override {
    if (params_ != nullptr) transport_.idle_.put_detached(std::move(connection), keepalive_);
  }

  void on_upgraded(Upgraded upgraded) override {
    stage_.reset(new Tunnel(transport_.loop_, observer_.on_upgraded(), std::move(upgraded), stream_timeout_));
    stage_->start();
  }

  void on_failed(const Failure& failure) override { observer_.on_failed(failure); }

  RoundTripLimits limits() const {
    const config::Backend& settings = params_->settings;
    return {.connect_timeout = settings.connect_timeout,
            .response_timeout = params_->response_timeout,
            .stream_timeout = stream_timeout_,
            .thread_timeout = settings.queue.timeout,
            .max_header = settings.max_header,
            .keep_alive = is_private_ ? params_->connection != nullptr : keepalive_ > Duration::zero(),
            .is_private = is_private_};
  }

  // A private connection stays on the worker's loop. So does an upgrade with TLS or a body, since its
  // connection could not move back in the middle of a TLS record or of the body.
  bool uses_threads() const {
    if (params_->settings.dispatch != config::Dispatch::threads || is_private_) return false;
    const http::RequestHead& request = params_->request;
    return request.upgrade_offer().empty() || (!transport_.tls_ && !request.framing.has_body);
  }

  io::SocketPtr take_connection() {
    if (!is_private_) return transport_.idle_.take();
    PrivateConnections* const kept = PrivateConnections::find(params_->connection);
    return kept != nullptr ? kept->take(transport_.server_, params_->client) : nullptr;
  }

  void keep_connection(io::SocketPtr connection) {
    if (is_private_) {
      return PrivateConnections::find_or_make(*params_->connection)
          .put(transport_.loop_, transport_.server_.shared_from_this(), params_->client,
               std::move(connection));
    }
    transport_.idle_.put(std::move(connection), keepalive_);
  }

  Http1Transport& transport_;
  AttemptObserver& observer_;
  const CallParams* params_;  // null once detached
  // These three are copies, since the attempt may outlast its config.
  std::vector<config::StatusRange> other_successes_;
  Duration keepalive_;
  Duration stream_timeout_;
  bool is_private_;   // the connection serves only this client
  AttemptPtr stage_;  // a RoundTrip, a ThreadedRoundTrip or a Tunnel
};

AttemptPtr Http1Transport::open(TransportContext& context, const CallParams& params, AttemptOptions options,
                                http::Stream& stream, AttemptObserver& observer) {
  return AttemptPtr(new Http1Attempt(*this, context, params, options, stream, observer));
}

}  // namespace proxyd::backend
