#pragma once

#include "protocol/http/fault.h"
#include "request/client.h"

namespace proxyd::forwarding {

// Copies `sent` within its arena, and replaces the client's forwarding fields, in any spelling, with proxyd's
// own. Other fields that could override the path or the user are dropped, unless they are in `trusted_fields`
// and the peer is trusted.
http::RequestHead& make_forwarded_head(const http::RequestHead& sent, const request::Client& client,
                                       const config::Clients& clients);

inline constexpr http::Fault kLoop{http::FaultKind::proxy_loop, "the request keeps coming back to proxyd",
                                   "backends"};

// Whether Via says that the request has passed through proxyd more often than any real chain would.
bool is_looping(const http::RequestHead& head);

// Decrements Max-Forwards in an OPTIONS or TRACE. Returns false if it was 0, and proxyd must then respond.
bool decrement_max_forwards(http::RequestHead& head);

}  // namespace proxyd::forwarding
