// How an exchange queues a job, and serves tickets.

#include "frontend/client_limits.h"
#include "frontend/exchange.h"
#include "handlers/jobs/front/responders.h"

namespace proxyd::frontend {

// Leaves route_ at the first route that gives the client such tickets, for its options.
std::optional<jobs::TicketRequest> Exchange::find_tickets(const routing::Question& question) {
  const std::vector<config::JobQueue>& queues = generation_->config().jobs;
  const std::vector<const config::Route*> routes = generation_->router().find_ticket_routes(question);
  if (routes.empty()) return {};
  const auto allows_client = [this](const config::Route* route) {
    return routing::is_allowed(*route, origin_.client);
  };
  const auto first = std::ranges::find_if(routes, allows_client);
  route_ = first != routes.end() ? *first : routes.front();
  const std::string& prefix = *queues[*route_->job].status_path;
  jobs::TicketRequest tickets{jobs::client_key_of(origin_.client), request_.method,
                              question.path.substr(prefix.size())};
  for (const config::Route* route : routes) {
    const config::JobQueue* queue = &queues[*route->job];
    tickets.response_rules.push_back(&route->response_headers);
    if (allows_client(route) && queue->status_path == prefix &&
        std::ranges::count(tickets.queues, queue) == 0)
      tickets.queues.push_back(queue);
  }
  return tickets;
}

void Exchange::serve_tickets(jobs::TicketRequest tickets) {
  queue_ = tickets.queues.front();
  await(jobs::make_ticket_responder(context_.job_rpc, *this, std::move(tickets)));
}

void Exchange::choose_queue() {
  if (route_->async != config::Async::always && !jobs::prefers_async(request_)) return;
  queue_ = &generation_->config().jobs[*route_->job];
  sent_fields_ = &request_.fields.copy_in_arena();
}

void Exchange::submit_job() {
  const std::string_view certificate =
      link_.certificate ? link_.certificate->fingerprint : std::string_view();
  await(jobs::make_acceptor(
      context_.job_rpc, *this,
      {*queue_, request_, request_changes_.applied_to(request_), sent_target_, route_->priority,
       *sent_fields_, certificate, route_->request_headers, jobs::client_key_of(origin_.client),
       is_limited(generation_->config().clients, origin_)}));
}

}  // namespace proxyd::frontend
