#include "proxy/proxy_header_reader.h"

#include "net/proxy_header.h"
#include "proxy/client_limits.h"
#include "proxy/http1_connection.h"

namespace proxyd::proxy {
namespace {

constexpr http::Fault kBadHeader =
    http::client_fault(400, "the PROXY header is missing or malformed", "listeners[].proxy_protocol");

}  // namespace

ProxyHeaderReader::ProxyHeaderReader(Context& context, Visitor visitor)
    : context_(context), visitor_(std::move(visitor)) {
  visitor_.socket->set_handler(*this);
  visitor_.socket->receive(kSmallSize);
  context_.connections.add(*this);
  context_.loop.arm_at(deadline_, visitor_.head_deadline);
  if (context_.idle_grace) on_drain();
}

void ProxyHeaderReader::on_drain() {
  context_.loop.arm_at(deadline_, std::min(deadline_.deadline(), context_.loop.now() + *context_.idle_grace));
}

void ProxyHeaderReader::close() {
  visitor_.socket.reset();
  deadline_.cancel();
  context_.loop.dispose(this);
  context_.connections.remove(*this);
}

void ProxyHeaderReader::on_received(Slice bytes) {
  visitor_.input.append(bytes.view());
  const net::ProxyHeader header = net::parse_proxy_header(visitor_.input.view());
  if (header.outcome == net::ProxyHeader::Outcome::incomplete) return visitor_.socket->receive(kSmallSize);
  if (header.outcome == net::ProxyHeader::Outcome::malformed) {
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
  new Http1Connection(context_, std::move(visitor_));
}

}  // namespace proxyd::proxy
