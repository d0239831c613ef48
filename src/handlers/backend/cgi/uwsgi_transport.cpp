#include "handlers/backend/cgi/uwsgi_transport.h"

#include "handlers/backend/cgi/variables.h"
#include "handlers/backend/http1/round_trip.h"
#include "handlers/backend/http1/round_trip_attempt.h"
#include "handlers/backend/pool.h"
#include "protocol/cgi/uwsgi.h"

namespace proxyd::backend {
namespace {

constexpr http::Fault kOverPacket{http::FaultKind::header_too_large,
                                  "the head is over the 65,535 bytes that the uwsgi protocol can carry"};
constexpr http::Fault kOverBufferSize{http::FaultKind::header_too_large,
                                      "the head is too large for the server's buffer-size"};

}  // namespace

// uwsgi differs from HTTP/1.1 only in the request's head, so a RoundTrip does the rest.
class UwsgiTransport::UwsgiAttempt final : public RoundTripAttempt<RoundTripObserver> {
 public:
  UwsgiAttempt(UwsgiTransport& transport, const CallParams& params, http::Stream& stream,
               AttemptObserver& observer)
      : RoundTripAttempt(transport.loop_, params, observer), transport_(transport) {
    const Server& server = transport.server_;
    refusal_ = write_head(params);
    head_size_ = head_.size();
    RoundTripPlan plan{params.request,    server.address,       server.authority,
                       limits_of(params), transport.tls_.get(), other_successes_};
    plan.own_head = &head_;
    plan.limits.resets_when_done = !server.address.is_unix();
    plan.limits.may_end_in_reset = server.address.is_unix();
    stage_.reset(new RoundTrip(loop_, stream, *this, plan, nullptr));
  }

  void start() override { refusal_ != nullptr ? observer_.on_failed({*refusal_}) : stage_->start(); }

 private:
  const http::Fault* write_head(const CallParams& params) {
    const http::Framing& framing = params.request.framing;
    if (framing.has_body && !framing.content_length) return &kLengthUnknown;
    InlineArena<4 * kKiB> arena;
    http::Fields variables(arena);
    collect_variables(params, transport_.server_, cgi::Upgrade::pass, variables);
    return cgi::uwsgi::write_head(head_, variables) ? nullptr : &kOverPacket;
  }

  void on_answered(io::SocketPtr /*reusable*/, const http::Fields& trailers) override {
    transport_.largest_head_ = std::max(transport_.largest_head_, head_size_);
    observer_.on_answered(trailers);
  }

  // uWSGI drops a head that is over its `buffer-size`. If that were the server's failure, any client could
  // have a server ejected.
  void on_failed(const Failure& failure) override {
    const bool is_dropped = failure.reached == Reached::no_answer && !failure.was_dropped_late();
    observer_.on_failed(is_dropped && head_size_ > transport_.largest_head_ ? Failure{kOverBufferSize}
                                                                            : failure);
  }

  UwsgiTransport& transport_;
  Chain head_;
  size_t head_size_ = 0;
  const http::Fault* refusal_ = nullptr;
};

AttemptPtr UwsgiTransport::open(TransportContext& /*context*/, const CallParams& params,
                                AttemptOptions /*options*/, http::Stream& stream, AttemptObserver& observer) {
  return AttemptPtr(new UwsgiAttempt(*this, params, stream, observer));
}

}  // namespace proxyd::backend
