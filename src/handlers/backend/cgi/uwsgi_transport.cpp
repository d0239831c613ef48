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
constexpr http::Fault kOverBufferSize{
    http::FaultKind::header_too_large,
    "the server dropped a large head, which is probably over its buffer-size"};
constexpr http::Fault kOverMaxVars{
    http::FaultKind::header_too_large,
    "the server dropped a head of many fields, which is probably over its max-vars"};
constexpr http::Fault kOverLimitPost{http::FaultKind::request_dropped,
                                     "the server dropped a large body, which may be over its limit-post",
                                     "routes[].max_body"};
constexpr http::Fault kBodyUnread{
    http::FaultKind::page_cut_short,
    "the server reset the connection in mid-response, as uWSGI does if the application leaves a body unread; "
    "set its post-buffering, or use a Unix socket"};

}  // namespace

// uwsgi differs from HTTP/1.1 only in the request's head, so a RoundTrip does the rest.
class UwsgiTransport::UwsgiAttempt final : public RoundTripAttempt<RoundTripObserver> {
 public:
  UwsgiAttempt(UwsgiTransport& transport, const CallParams& params, http::Stream& stream,
               AttemptObserver& observer)
      : RoundTripAttempt(transport.loop_, params, observer), transport_(transport) {
    const Server& server = transport.server_;
    refusal_ = write_head(params);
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
    if (!cgi::uwsgi::write_head(head_, variables)) return &kOverPacket;
    size_ = {head_.size(), variables.size(), framing.content_length.value_or(0)};
    return nullptr;
  }

  void on_answered(io::SocketPtr /*reusable*/, const http::Fields& trailers) override {
    Size& largest = transport_.largest_;
    largest = {std::max(largest.head, size_.head), std::max(largest.variables, size_.variables),
               std::max(largest.body, size_.body)};
    observer_.on_answered(trailers);
  }

  void on_failed(const Failure& failure) override {
    Failure explained = failure;
    if (const http::Fault* fault = requests_own_fault(failure)) explained.fault = *fault;
    observer_.on_failed(explained);
  }

  // uWSGI closes the connection at a request that is over one of its limits. If that were the server's
  // failure, any client could have a server ejected. It may also have crashed, so the usual retries apply.
  const http::Fault* requests_own_fault(const Failure& failure) const {
    if (failure.fault.kind == http::FaultKind::response_incomplete)
      return failure.fault.system_code == ECONNRESET && size_.body > 0 ? &kBodyUnread : nullptr;
    if (failure.reached != Reached::no_answer || failure.was_dropped_late()) return nullptr;
    const Size& largest = transport_.largest_;
    if (size_.head > largest.head) return &kOverBufferSize;
    if (size_.variables > largest.variables) return &kOverMaxVars;
    return size_.body > largest.body ? &kOverLimitPost : nullptr;
  }

  UwsgiTransport& transport_;
  Chain head_;
  Size size_;
  const http::Fault* refusal_ = nullptr;
};

AttemptPtr UwsgiTransport::open(TransportContext& /*context*/, const CallParams& params,
                                AttemptOptions /*options*/, http::Stream& stream, AttemptObserver& observer) {
  return AttemptPtr(new UwsgiAttempt(*this, params, stream, observer));
}

}  // namespace proxyd::backend
