#include "handlers/backend/backend_handler.h"

#include "handlers/backend/backend_notes.h"
#include "handlers/backend/call.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/key_hash.h"
#include "handlers/backend/response_reader.h"
#include "request/call_owner.h"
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

http::ResponderPtr PoolOpener::explain(request::Request& request, http::Stream& stream,
                                       request::HandlerChain next,
                                       request::Explanation& /*explanation*/) const {
  return next(request, stream);
}

http::ResponderPtr BackendHandler::handle(request::Request& request, http::Stream& stream,
                                          request::HandlerChain /*next*/) const {
  const std::shared_ptr<Pool>& pool = pool_of(request, backend_);
  if (!pool) return refuse(request, stream, faults::kOutOfResources);
  const config::Backend& settings = request.config().backends[backend_];
  request::CallOwner* const owner = request.call_owner;
  const CallParams params{.settings = settings,
                          .request = owner != nullptr ? owner->head : *request.upstream_head,
                          .trace = owner != nullptr ? owner->trace : request.backend,
                          .response_timeout = options_.response_timeout.value_or(settings.response_timeout),
                          .priority = options_.priority,
                          .client_hash = request.client_key(),
                          .fair_hash = fair_hash_of(settings.queue.fair_by, request),
                          .key_hash = hash_of_key(settings.balance.hash_key, request),
                          .permit = owner != nullptr ? &owner->permit : &request.permit,
                          .connection = owner != nullptr ? nullptr : &request.connection,
                          .client = request.client.address,
                          .is_exempt = request.is_exempt,
                          .is_grpc = request.grpc.has_value(),
                          .deadline = request.grpc ? request.grpc->deadline : std::nullopt};
  request.worker.sampler.sample_soon();
  CallContext& context = *request.worker.handler_state.find<CallContext>();
  if (owner != nullptr) {
    start_meter(owner->meter, request, backend_);
    return http::ResponderPtr(new Call(context, pool, stream, params));
  }
  auto* reader = new ResponseReader(request, stream);
  reader->count_for(backend_);
  reader->set_inner(http::ResponderPtr(new Call(context, pool, *reader, params)));
  return http::ResponderPtr(reader);
}

http::ResponderPtr BackendHandler::explain(request::Request& request, http::Stream& stream,
                                           request::HandlerChain /*next*/,
                                           request::Explanation& explanation) const {
  const config::Backend& settings = request.config().backends[backend_];
  note_backend(settings, options_.response_timeout.value_or(settings.response_timeout), request, explanation);
  return explanation.stop_before_sending(request, stream, request.script != nullptr ? "php" : "backend",
                                         settings.name);
}

}  // namespace proxyd::backend
