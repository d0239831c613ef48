#pragma once

#include "request/handler.h"
#include "request/routing/router.h"

namespace proxyd::jobs {

// Routes with different `auth` may share a `status_path`, and a ticket does not name its queue. So this finds
// the queue that has the job, sets Request::job_queue, and reroutes to that queue's ticket route for its
// `auth`.
class TicketLocator final : public request::Handler {
 public:
  // Both arguments outlive the handler.
  TicketLocator(const routing::RouteEntry& route, const routing::Router& reserved)
      : route_(route), reserved_(reserved) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& /*explanation*/) const override {
    return next(request, stream);
  }

 private:
  const routing::RouteEntry& route_;
  const routing::Router& reserved_;
};

}  // namespace proxyd::jobs
