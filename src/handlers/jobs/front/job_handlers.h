#pragma once

#include "request/filter.h"
#include "request/routing/router.h"

// The handlers of a route with a `job`, and of the routes for its tickets. What they are given outlives them.
namespace proxyd::jobs {

enum class Async : uint8_t { always, on_request };

struct RouteSettings {
  std::optional<size_t> queue;  // index into Config::jobs
  Async async{};
  bool serves_tickets = false;  // the route is a generated one, which serves that queue's tickets
};

// Decides, before the body comes, whether the request becomes a job. If so, it sets Request::job_queue.
class QueueOrProxyHandler final : public request::Handler {
 public:
  QueueOrProxyHandler(const config::JobQueue& queue, Async async) : queue_(queue), async_(async) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  std::string describe_limit(std::string_view setting) const override;

 private:
  const config::JobQueue& queue_;
  Async async_;
};

// Stores a request that is to become a job, and answers with its ticket. Any other goes on to the backend.
class SubmitHandler final : public request::Handler {
 public:
  SubmitHandler(const config::JobQueue& queue, const config::Route& route) : queue_(queue), route_(route) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;

 private:
  const config::JobQueue& queue_;
  const config::Route& route_;
};

// Serves a ticket. A ticket does not name its queue, so this asks every queue whose route admits the client.
class TicketHandler final : public request::Handler {
 public:
  TicketHandler(std::string status_path, const routing::Router& reserved)
      : status_path_(std::move(status_path)), reserved_(reserved) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;

 private:
  std::string status_path_;
  const routing::Router& reserved_;
};

// Adds Prefer to Vary, for a route whose answer depends on `Prefer: respond-async`.
class VaryByPreferenceFilter final : public request::Filter {
 public:
  VaryByPreferenceFilter(request::Request& request, http::Stream& stream) : Filter(request, stream) {}

 private:
  bool allows_splice() const override { return true; }
  void send_head(http::ResponseHead& head) override;
};

}  // namespace proxyd::jobs
