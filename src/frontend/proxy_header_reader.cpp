#include "frontend/proxy_header_reader.h"

#include "frontend/per_ip_limit.h"
#include "frontend/proxy_header.h"
#include "frontend/tls_handshake.h"

namespace proxyd::frontend {
namespace {

constexpr http::Fault kBadHeader{http::FaultKind::bad_proxy_header,
                                 "the PROXY header is missing or malformed", "listeners[].proxy_protocol"};

}  // namespace

ProxyHeaderReader::ProxyHeaderReader(Context& context, AcceptedClient accepted, int descriptor)
    : PreHttpConnection(context, std::move(accepted)), descriptor_(descriptor) {
  accepted_.socket->set_handler(*this);
  accepted_.socket->receive(kSmallSize);
}

void ProxyHeaderReader::on_received(Slice bytes) {
  accepted_.input.append(bytes.view());
  const ProxyHeader header = parse_proxy_header(accepted_.input.view());
  if (header.outcome == ProxyHeader::Outcome::incomplete) return accepted_.socket->receive(kSmallSize);
  if (header.outcome == ProxyHeader::Outcome::malformed) {
    context_.faults.report(kBadHeader, accepted_.client_info.peer, nullptr, context_.loop.now());
  } else {
    accepted_.input.drop_front(header.size);
    accepted_.client_info.peer = header.client.value_or(accepted_.client_info.peer);
    if (header.client) {
      accepted_.client_info.server_port = header.server_port;
      accepted_.client_info.peer_port = header.client_port;
    }
    hand_over();
  }
  close();
}

void ProxyHeaderReader::hand_over() {
  if (const auto fault = check_per_ip_limit(context_.addresses, context_.clients(),
                                            accepted_.client_info.peer, accepted_.permit)) {
    return context_.refuse(std::move(accepted_), *fault);
  }
  start_serving(context_, std::move(accepted_), descriptor_);
}

}  // namespace proxyd::frontend
