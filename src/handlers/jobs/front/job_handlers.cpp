#include "handlers/jobs/front/job_handlers.h"

#include <algorithm>

#include "handlers/backend/module.h"
#include "handlers/forwarding/forwarding_fields.h"
#include "handlers/jobs/field_names.h"
#include "handlers/jobs/front/responders.h"
#include "request/explanation.h"
#include "request/limit_text.h"
#include "request/request_body.h"

namespace proxyd::jobs {
namespace {

constexpr std::string_view kMaxBodySetting = "jobs.NAME.max_body";
constexpr std::string_view kMaxStoreSetting = "jobs.NAME.max_store";

// Removes the fields that mark a job's delivery, so that a request proxied directly cannot pose as one.
void remove_delivery_fields(http::Fields& fields) {
  for (const std::string_view name : {kIdField, kAttemptField, kReceivedField})
    fields.remove_if([name](const http::Field& field) { return http::names_look_alike(field.name, name); });
}

class DeliveryTrailersFilter final : public request::TrailerFilter {
 public:
  DeliveryTrailersFilter(request::Request& request, http::Stream& stream) : TrailerFilter(request, stream) {}

 private:
  void remove_unwanted(http::Fields& trailers) const override { remove_delivery_fields(trailers); }
};

request::BodyLimit body_limit_of(const config::JobQueue& queue, bool is_exempt) {
  const ByteSize share{queue.max_store.bytes / config::kJobShares};
  if (!is_exempt && share.bytes < queue.max_body.bytes) return {share, kMaxStoreSetting};
  return {queue.max_body, kMaxBodySetting};
}

RpcClient& rpc_client_of(const request::Request& request) {
  return *request.worker.handler_state.find<RpcClient>();
}

}  // namespace

http::ResponderPtr QueueOrProxyHandler::handle(request::Request& request, http::Stream& stream,
                                               request::HandlerChain next) const {
  if (async_ == Async::always || prefers_async(*request.routed_head)) {
    request.job_queue = queue_.name;
    if (request.body != nullptr) request.body->require_whole(body_limit_of(queue_, request.is_exempt));
    return next(request, stream);
  }
  remove_delivery_fields(request.upstream_head->fields);
  if (!request.routed_head->framing.has_body) return next(request, stream);
  return request::make_filter<DeliveryTrailersFilter>(request, stream, next);
}

std::string QueueOrProxyHandler::describe_limit(std::string_view setting) const {
  if (setting == kMaxBodySetting) return request::limit_text(queue_.max_body);
  if (setting != kMaxStoreSetting) return {};
  return concat(request::limit_text(queue_.max_store), ", and a quarter of that for one address");
}

http::ResponderPtr SubmitHandler::handle(request::Request& request, http::Stream& stream,
                                         request::HandlerChain next) const {
  if (request.job_queue.empty()) return next(request, stream);
  const auto& certificate = request.connection.certificate;
  return make_submit_responder(rpc_client_of(request), stream,
                               {.queue = queue_,
                                .as_received = forwarding::make_forwarded_head(
                                    *request.routed_head, request.client, request.config().clients),
                                .to_deliver = *request.upstream_head,
                                .sent_target = request.target.forwarded,
                                .priority = route_.get<backend::Settings>().priority,
                                .sent_fields = request.routed_head->fields,
                                .certificate = certificate ? certificate->fingerprint : std::string_view(),
                                .rules = route_.get<headers::Settings>().request_headers,
                                .client = client_key_of(request.client.address),
                                .has_share = !request.is_exempt});
}

http::ResponderPtr SubmitHandler::explain(request::Request& request, http::Stream& stream,
                                          request::HandlerChain next,
                                          request::Explanation& explanation) const {
  return request.job_queue.empty() ? next(request, stream)
                                   : explanation.stop_before_sending(request, stream, "job", queue_.name);
}

http::ResponderPtr TicketHandler::explain(request::Request& request, http::Stream& stream,
                                          request::HandlerChain /*next*/,
                                          request::Explanation& explanation) const {
  return explanation.stop_before_sending(request, stream, "ticket", {});
}

http::ResponderPtr TicketHandler::handle(request::Request& request, http::Stream& stream,
                                         request::HandlerChain /*next*/) const {
  TicketRequest ticket{client_key_of(request.client.address), request.routed_head->method,
                       request.target.path.substr(status_path_.size())};
  for (const routing::RouteEntry* route : reserved_.find_all(request)) {
    const auto& settings = route->settings.get<RouteSettings>();
    if (!settings.serves_tickets) continue;
    const config::JobQueue* queue = &request.config().jobs[*settings.queue];
    ticket.response_rules.push_back(&route->settings.get<headers::Settings>().response_headers);
    if (route->traits.admits(request.client.address) && queue->status_path == status_path_ &&
        (request.job_queue.empty() || request.job_queue == queue->name) &&
        std::ranges::count(ticket.queues, queue) == 0)
      ticket.queues.push_back(queue);
  }
  PROXYD_CHECK(!ticket.queues.empty());  // this route is among those found, and has admitted the client
  request.job_queue = ticket.queues.front()->name;
  return make_ticket_responder(rpc_client_of(request), stream, std::move(ticket));
}

void VaryByPreferenceFilter::send_head(http::ResponseHead& head) {
  const std::string_view vary = head.fields.joined("Vary");
  if (!head.is_interim() && !http::list_has(vary, "*") && !http::list_has(vary, "Prefer"))
    head.fields.add("Vary", "Prefer");
  outer().send_head(head);
}

}  // namespace proxyd::jobs
