#pragma once

#include <string_view>

#include "config/config.h"
#include "core/os/ip_address.h"
#include "protocol/http/message.h"

namespace proxyd::request {

// The sender of a request, after applying a trusted proxy's X-Forwarded-* fields. The strings are in the
// request's arena.
struct Client {
  os::IpAddress address;
  std::string_view address_text;
  std::string_view forwarded_for;  // every trusted hop, from the client to the peer
  std::string_view scheme;
  std::string_view authority;  // the Host that the client asked for
  std::string_view request_id;
  bool peer_is_trusted = false;
  bool is_proxy_itself = false;  // the peer is trusted, and named no client
  // The peer has a private or loopback address and sent X-Forwarded-*, but is not trusted.
  bool peer_seems_a_proxy = false;
};

// Behind trusted peers, the client is the rightmost address in `real_ip_header` that is not itself trusted.
Client identify_client(const http::RequestHead& head, const os::IpAddress& peer, bool is_tls,
                       const config::Clients& clients);

// Whether `clients.trusted_fields` lists this field.
bool is_trusted_field(std::string_view name, const config::Clients& clients);

}  // namespace proxyd::request
