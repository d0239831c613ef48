#pragma once

#include "request/filter.h"
#include "request/routing/router.h"

// The handlers for a route with a `job`, and for the routes that serve its tickets. The arguments of their
// constructors must outlive them.
namespace proxyd::jobs {

enum class Async : uint8_t { always, on_request };

struct RouteSettings {
  std::optional<size_t> queue;  // index into Config::jobs
  Async async{};
  bool serves_tickets = false;      // true for a generated route that serves the queue's tickets
  bool may_differ_in_auth = false;  // from another such route
};

// Decides, before the body arrives, whether the request is queued as a job or proxied directly. For a job, it
// sets Request::job_queue.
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

// Stores the request as a job, and responds with its ticket. Passes on a request that is not to be queued.
class SubmitHandler final : public request::Handler {
 public:
  SubmitHandler(const config::JobQueue& queue, const config::Route& route) : queue_(queue), route_(route) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  const config::JobQueue& queue_;
  const config::Route& route_;
};

// Serves a ticket's URL. A ticket does not name its queue, so every queue whose route admits the client is
// searched, unless a TicketLocator has found it.
class TicketHandler final : public request::Handler {
 public:
  TicketHandler(std::string status_path, const routing::Router& reserved)
      : status_path_(std::move(status_path)), reserved_(reserved) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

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
