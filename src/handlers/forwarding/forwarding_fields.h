#pragma once

#include "request/client.h"

namespace proxyd::forwarding {

// A copy of `sent`, in its arena, with proxyd's own forwarding fields in place of those that came, under any
// spelling. Other fields that move the path or the user are dropped, except for `trusted_fields` from a
// trusted peer.
http::RequestHead& make_forwarded_head(const http::RequestHead& sent, const request::Client& client,
                                       const config::Clients& clients);

// Whether Via says that the request has passed through proxyd more often than any real chain would.
bool is_looping(const http::RequestHead& head);

// Takes one from the Max-Forwards of an OPTIONS or TRACE. Returns false if it was 0, so proxyd must answer.
bool decrement_max_forwards(http::RequestHead& head);

}  // namespace proxyd::forwarding
