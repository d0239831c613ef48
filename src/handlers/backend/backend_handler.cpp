#include "handlers/backend/backend_handler.h"

#include "handlers/backend/call.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/response_reader.h"
#include "request/responders.h"

namespace proxyd::backend {
namespace {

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
