#include "handlers/backend/backend_handler.h"

#include "handlers/backend/call.h"
#include "handlers/backend/faults.h"
#include "protocol/http/date.h"
#include "request/filter.h"
#include "request/responders.h"

namespace proxyd::backend {
namespace {

http::ResponseTraits traits_of(const http::ResponseHead& head) {
  const bool is_tunnel = head.opens_tunnel();
  const bool is_long_lived = is_tunnel || (head.framing.has_body && head.is_live());
  const bool forbids_spooling =
      equals_ignoring_case(head.fields.value_of(http::FieldId::x_accel_buffering), "no");
  return {.request_body = head.status < 300 && !is_tunnel ? http::BodyUse::accepted : http::BodyUse::read,
          .spools = !is_long_lived && !forbids_spooling,
          .is_relayed = true,
          .is_long_lived = is_long_lived,
          .is_duplex = is_tunnel};
}

// Acts on the fields that a server addresses to proxyd, and declares the response's traits.
class ResponseReader final : public request::Filter {
 public:
  ResponseReader(request::Request& request, http::Stream& stream) : Filter(request, stream) {}

 private:
  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    if (head.is_interim()) return outer().send_head(head);
    if (head.fields.find(http::FieldId::x_accel_redirect) != nullptr)
      return outer().abort(faults::kAccelRedirect);
    head.traits = traits_of(head);
    head.fields.remove(http::FieldId::x_accel_buffering);
    http::add_date(head.fields, request().worker.loop.wall_time());
    outer().send_head(head);
  }
};

const std::shared_ptr<Pool>& pool_of(const request::Request& request, size_t backend) {
  return request.config_context->handler_state.find<Pools>()->at(backend);
}

}  // namespace

http::ResponderPtr PoolOpener::handle(request::Request& request, http::Stream& stream,
                                      request::HandlerChain next) const {
  pool_of(request, backend_);
  return next(request, stream);
}

http::ResponderPtr BackendHandler::handle(request::Request& request, http::Stream& stream,
                                          request::HandlerChain /*next*/) const {
  const std::shared_ptr<Pool>& pool = pool_of(request, backend_);
  if (!pool) return refuse(request, stream, faults::kOutOfResources);
  const config::Backend& settings = request.config().backends[backend_];
  const CallParams params{.settings = settings,
                          .request = *request.upstream_head,
                          .trace = request.backend,
                          .response_timeout = options_.response_timeout.value_or(settings.response_timeout),
                          .priority = options_.priority,
                          .client_hash = request.client_key(),
                          .permit = &request.permit,
                          .connection = &request.connection,
                          .client = request.client.address,
                          .is_exempt = request.is_exempt};
  request.worker.sampler.sample_soon();
  auto* reader = new ResponseReader(request, stream);
  reader->set_inner(
      http::ResponderPtr(new Call(*request.worker.handler_state.find<CallContext>(), pool, *reader, params)));
  return http::ResponderPtr(reader);
}

}  // namespace proxyd::backend
