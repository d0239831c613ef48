#include "handlers/backend/http1/http1_transport.h"

#include "handlers/backend/faults.h"
#include "handlers/backend/http1/private_connections.h"
#include "handlers/backend/http1/round_trip.h"
#include "handlers/backend/http1/round_trip_attempt.h"
#include "handlers/backend/http1/threaded_round_trip.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {
namespace {

constexpr http::Fault kNeverAnswered{http::FaultKind::backend_closed,
                                     "the backend closed the connection without an answer, as a FastCGI or "
                                     "uwsgi server does when it gets HTTP",
                                     "backends.NAME.protocol"};

// uWSGI may wait 4 s for the rest of what it takes for a packet.
constexpr Duration kTimeToRejectHttp = std::chrono::seconds(6);

}  // namespace

// Takes a connection, runs a round trip on it, here or on a pool thread, and then puts the connection back.
class Http1Transport::Http1Attempt final : public RoundTripAttempt<ThreadedRoundTripObserver> {
 public:
  Http1Attempt(Http1Transport& transport, TransportContext& context, const CallParams& params,
               AttemptOptions options, http::Stream& stream, AttemptObserver& observer)
      : RoundTripAttempt(transport.loop_, params, observer),
        transport_(transport),
        params_(&params),
        keepalive_(params.settings.keepalive),
        is_private_(options.has_affinity || authenticates_connection(params.request)) {
    const Server& server = transport.server_;
    const RoundTripPlan plan{params.request, server.address,       server.authority,
                             limits(),       transport.tls_.get(), other_successes_};
    const bool may_reuse = !options.needs_new_connection;
    if (uses_threads()) {
      stage_.reset(new ThreadedRoundTrip(loop_, context, stream, *this, plan,
                                         may_reuse ? transport.idle_.take_detached() : Detached(),
                                         {params.client_hash, params.is_exempt}));
    } else {
      stage_.reset(new RoundTrip(loop_, stream, *this, plan, may_reuse ? take_connection() : nullptr));
    }
  }

  void detach() override { params_ = nullptr; }

 private:
  void on_sending_began(Instant when) override { observer_.on_sending_began(when); }

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override {
    if (reusable && params_ != nullptr) keep_connection(std::move(reusable));
    observer_.on_answered(trailers);
  }

  void on_connection_free(Detached connection) override {
    if (params_ != nullptr && observer_.may_keep_connection())
      transport_.idle_.put_detached(std::move(connection), keepalive_);
  }

  // A server of another protocol gives no sign but this: it has never answered, and it soon closes.
  void on_failed(const Failure& failure) override {
    Failure explained = failure;
    if (failure.fault.kind == http::FaultKind::backend_closed && failure.reached == Reached::no_answer &&
        failure.since_sending < kTimeToRejectHttp && transport_.server_.last_answer == Instant() &&
        !transport_.tls_)
      explained.fault = kNeverAnswered.with_errno(failure.fault.system_code);
    observer_.on_failed(explained);
  }

  RoundTripLimits limits() const {
    RoundTripLimits limits = limits_of(*params_);
    limits.keep_alive = is_private_ ? params_->connection != nullptr : keepalive_ > Duration::zero();
    limits.is_private = is_private_;
    return limits;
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
    if (observer_.may_keep_connection()) transport_.idle_.put(std::move(connection), keepalive_);
  }

  Http1Transport& transport_;
  const CallParams* params_;  // null once detached
  Duration keepalive_;        // a copy, since the attempt may outlast its config
  bool is_private_;           // the connection serves only this client
};

AttemptPtr Http1Transport::open(TransportContext& context, const CallParams& params, AttemptOptions options,
                                http::Stream& stream, AttemptObserver& observer) {
  return AttemptPtr(new Http1Attempt(*this, context, params, options, stream, observer));
}

}  // namespace proxyd::backend
