#pragma once

#include "request/filter.h"

namespace proxyd::request {

// A responder that makes a subrequest: a request of its own, for another route, on behalf of the one that it
// answers. No limit counts a subrequest, and no log has a line for it.
//
// This is the subrequest's stream, and passes its response on unless a subclass overrides that. A fault
// arrives as abort(), with no error page.
class SubrequestFilter : public Filter {
 public:
  void start() override {
    set_inner(nullptr);  // after a reroute of the subrequest, its last responder is still here
    set_inner(subrequest_.make_responder(*this));
    Filter::start();
  }

 protected:
  // `head` may be the parent's own, and must be allocated in the parent's arena.
  SubrequestFilter(Request& parent, http::Stream& stream, const http::RequestHead& head, const Route& route)
      : Filter(parent, stream), subrequest_(parent, head, Callback::to<&SubrequestFilter::restart>(this)) {
    subrequest_.route = &route;
  }

  Request& subrequest() { return subrequest_; }

 private:
  void restart() { SubrequestFilter::start(); }

  // The subrequest has no body, so it must leave the parent's alone.
  http::BodyRead read_body(size_t /*most*/) final { return {http::BodyRead::Kind::end}; }
  const http::Fields& request_trailers() const final { return http::no_fields(); }
  void ignore_body() final {}
  std::unique_ptr<http::BodySource> release_body(Callback /*on_ready*/) final { return nullptr; }
  bool rewind_body() final { return true; }
  void discard_body() final {}

  Request subrequest_;
};

}  // namespace proxyd::request
