#include "proxy/reception.h"

#include "io/no_handler.h"
#include "proxy/client_limits.h"
#include "proxy/proxy_header_reader.h"
#include "proxy/tls_handshake.h"

namespace proxyd::proxy {
namespace {

using namespace std::chrono_literals;

constexpr http::Fault kFull{503, "connection_limit_reached", "every connection is busy", "max_connections"};
constexpr http::Fault kUntrusted = http::client_fault(
    403, "only a trusted proxy may connect to a PROXY protocol listener", "clients.trusted_proxies");

constexpr size_t kLongestDoorstep = 4096;
constexpr Duration kLongestWait = 250ms;
constexpr Duration kRetryInterval = 1ms;

}  // namespace

void Reception::greet(os::Fd socket, const std::shared_ptr<const ListenerState>& listener) {
  context_.metrics.counters.connections_accepted.add();
  const std::optional<os::SocketAddress> address = os::SocketAddress::peer_of(socket.get());
  if (!address) return;  // it has already reset
  const Instant now = context_.loop.now();
  const config::Clients& clients = context_.clients();
  if (listener->proxy_protocol && !clients.trusted_proxies.contains(address->ip())) {
    return context_.faults.report(kUntrusted, {address->ip()}, now);
  }
  const int descriptor = socket.get();
  Visitor visitor{
      .socket = context_.loop.adopt(std::move(socket), io::no_handler()),
      .link = {.peer = address->ip(), .listener = listener, .server_port = listener->address.port}};
  // Before it can take anyone's place.
  if (const auto fault = admit_connection(context_.addresses, clients, visitor.link.peer, visitor.permit)) {
    return context_.refuse(std::move(visitor), *fault);
  }
  Newcomer newcomer{std::move(visitor), descriptor, listener->proxy_protocol, now};
  if (doorstep_.empty() && context_.capacity.take_place()) return let_in(std::move(newcomer));
  if (doorstep_.size() == kLongestDoorstep) return context_.refuse(std::move(newcomer.visitor), kFull);
  doorstep_.push_back(std::move(newcomer));
  if (!retry_.armed()) context_.loop.arm(retry_, {});
}

void Reception::let_in(Newcomer newcomer) {
  newcomer.visitor.head_deadline = context_.loop.now() + context_.clients().header_timeout;
  if (newcomer.sends_proxy_header) {
    new ProxyHeaderReader(context_, std::move(newcomer.visitor), newcomer.descriptor);
  } else {
    start_serving(context_, std::move(newcomer.visitor), newcomer.descriptor);
  }
}

void Reception::serve_doorstep() {
  search_failed_ = false;
  for (Newcomer& newcomer : std::exchange(doorstep_, {})) {
    if (find_place(newcomer)) {
      let_in(std::move(newcomer));
    } else if (context_.loop.now() >= newcomer.arrived + kLongestWait) {
      context_.refuse(std::move(newcomer.visitor), kFull);
    } else {
      doorstep_.push_back(std::move(newcomer));
    }
  }
  doorstep_.empty() ? on_empty_() : context_.loop.arm(retry_, kRetryInterval);
}

bool Reception::find_place(Newcomer& newcomer) {
  // More than once only after a reload has lowered the limit.
  while (!context_.capacity.take_place()) {
    if (search_failed_ || context_.loop.now() < newcomer.next_request_for_room) return false;
    const Capacity::Room room = context_.capacity.make_room(context_.loop.now());
    search_failed_ = room == Capacity::Room::none;
    if (room == Capacity::Room::asked_for)
      newcomer.next_request_for_room = context_.loop.now() + Capacity::kTimeForOtherWorker;
    if (room != Capacity::Room::made) return false;
  }
  return true;
}

}  // namespace proxyd::proxy
