#pragma once

#include "request/request.h"

// The responders that most handlers need.
namespace proxyd::request {

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

// Fails the request. The fault is counted and logged, and the route's error handlers answer.
http::ResponderPtr refuse(Request& request, http::Stream& stream, const http::Fault& fault);

// These reroute the request once they are started, as Request::reroute() does.
http::ResponderPtr reroute(Request& request, http::Stream& stream, const Route& to);
http::ResponderPtr reroute(Request& request, http::Stream& stream, const http::Target& to, Reach routes);

// An empty head in the request's arena, for respond().
http::ResponseHead& make_head(Request& request, uint16_t status);
// Answers with a head from make_head() and a copy of `body`. It fills in the framing and the date.
http::ResponderPtr respond(Request& request, http::Stream& stream, http::ResponseHead& head,
                           std::string_view body);
// An empty body gets no Content-Type.
http::ResponderPtr respond(Request& request, http::Stream& stream, uint16_t status, std::string_view body,
                           std::string_view type);

}  // namespace proxyd::request
