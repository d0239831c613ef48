#include "frontend/proxy_header_reader.h"

#include "frontend/client_limits.h"
#include "frontend/proxy_header.h"
#include "frontend/tls_handshake.h"

namespace proxyd::frontend {
namespace {

constexpr http::Fault kBadHeader =
    http::client_fault(400, "the PROXY header is missing or malformed", "listeners[].proxy_protocol");

}  // namespace

ProxyHeaderReader::ProxyHeaderReader(Context& context, Visitor visitor, int descriptor)
    : Prelude(context, std::move(visitor)), descriptor_(descriptor) {
  visitor_.socket->set_handler(*this);
  visitor_.socket->receive(kSmallSize);
}

void ProxyHeaderReader::on_received(Slice bytes) {
  visitor_.input.append(bytes.view());
  const ProxyHeader header = parse_proxy_header(visitor_.input.view());
  if (header.outcome == ProxyHeader::Outcome::incomplete) return visitor_.socket->receive(kSmallSize);
  if (header.outcome == ProxyHeader::Outcome::malformed) {
    context_.faults.report(kBadHeader, {visitor_.link.peer}, context_.loop.now());
  } else {
    visitor_.input.drop_front(header.size);
    visitor_.link.peer = header.client.value_or(visitor_.link.peer);
    if (header.client) visitor_.link.server_port = header.server_port;
    hand_over();
  }
  close();
}

void ProxyHeaderReader::hand_over() {
  if (const auto fault =
          admit_connection(context_.addresses, context_.clients(), visitor_.link.peer, visitor_.permit)) {
    return context_.refuse(std::move(visitor_), *fault);
  }
  start_serving(context_, std::move(visitor_), descriptor_);
}

}  // namespace proxyd::frontend
