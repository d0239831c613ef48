#include "handlers/jobs/front/ticket_locator.h"

#include <algorithm>

#include "handlers/jobs/front/job_handlers.h"
#include "handlers/jobs/front/responders.h"
#include "request/filter.h"

namespace proxyd::jobs {
namespace {

using routing::RouteEntry;

const config::JobQueue& queue_of(const RouteEntry& route, const request::Request& request) {
  return request.config().jobs[*route.settings.get<RouteSettings>().queue];
}

// Asks for the job's status in each route's queue in turn, and shows the client none of the answers.
class LocatingFilter final : public request::Filter {
 public:
  LocatingFilter(request::Request& request, http::Stream& stream, std::vector<const RouteEntry*> routes,
                 std::string_view path)
      : Filter(request, stream), routes_(std::move(routes)), path_(path) {}

  void start() override {
    set_inner(make_ticket_responder(
        *request().worker.handler_state.find<RpcClient>(), *this,
        {client_key_of(request().client.address), "HEAD", path_, {&queue_of(*routes_[tried_], request())}}));
    Filter::start();
  }

 private:
  http::BodyRead read_body(size_t /*most*/) override { return {http::BodyRead::Kind::end}; }
  void send_head(http::ResponseHead& /*head*/) override { hand_over(*routes_[tried_]); }

  // If no queue has the job, the one whose store failed answers, or else the first.
  void abort(const http::Fault& fault) override {
    if (fault.kind != http::FaultKind::not_found) default_ = tried_;
    ++tried_ < routes_.size() ? start() : hand_over(*routes_[default_]);
  }

  void hand_over(const RouteEntry& route) {
    request().job_queue = queue_of(route, request()).name;
    request().reroute(route.route);
  }

  std::vector<const RouteEntry*> routes_;
  std::string_view path_;
  size_t tried_ = 0;
  size_t default_ = 0;
};

}  // namespace

http::ResponderPtr TicketLocator::handle(request::Request& request, http::Stream& stream,
                                         request::HandlerChain next) const {
  if (!request.job_queue.empty()) return next(request, stream);
  std::vector<const RouteEntry*> routes = reserved_.find_all(request);
  std::erase_if(routes, [&](const RouteEntry* other) {
    return !other->settings.get<RouteSettings>().serves_tickets || other->path.text != route_.path.text ||
           !other->traits.admits(request.client.address);
  });
  if (std::ranges::all_of(
          routes, [this](const RouteEntry* other) { return other->traits.auth == route_.traits.auth; }))
    return next(request, stream);
  // If a queue has several routes, an open one decides only if it admitted this client by address.
  std::ranges::stable_sort(routes, {}, [](const RouteEntry* other) {
    if (other->traits.auth != nullptr) return 1;
    return other->match.client ||
                   (other->traits.address_rules != nullptr && other->traits.address_rules->allow)
               ? 0
               : 2;
  });
  const std::string_view rest = request.target.path.substr(route_.path.text.size());
  return http::ResponderPtr(
      new LocatingFilter(request, stream, std::move(routes), rest.substr(0, rest.find('/', 1))));
}

}  // namespace proxyd::jobs
