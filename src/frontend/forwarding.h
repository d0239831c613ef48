#pragma once

#include <string_view>

#include "config/config.h"
#include "core/os/ip_address.h"
#include "protocol/http/message.h"

namespace proxyd::frontend {

// Who a request is from, as far as proxyd believes it. The text is in the request's arena.
struct Origin {
  os::IpAddress client;
  std::string_view client_text;
  std::string_view chain;  // from the client to the peer
  std::string_view scheme;
  std::string_view host;
  std::string_view request_id;
  bool peer_is_trusted = false;
  bool is_proxy_itself = false;     // a trusted peer named no client
  bool peer_seems_a_proxy = false;  // it is nearby and sent X-Forwarded-*, yet is not trusted
};

// Behind trusted peers, the client is the rightmost address in X-Forwarded-For that is not itself trusted.
Origin trace_origin(const http::RequestHead& request, const os::IpAddress& peer, bool is_tls,
                    const config::Clients& clients);

// Puts proxyd's own forwarding fields in place of those that came, under any spelling. Others that move the
// path or the user are dropped, except for `trusted_fields` from a trusted peer.
void set_forwarding_fields(http::RequestHead& request, const Origin& origin, const config::Clients& clients);

// Via says that the request has passed through proxyd more often than any real chain would.
bool is_looping(const http::RequestHead& request);

// Takes one from the Max-Forwards of an OPTIONS or TRACE. False if it was 0, and so proxyd must answer.
bool spend_forward(http::RequestHead& request);

}  // namespace proxyd::frontend
