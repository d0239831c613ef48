#include "frontend/reception.h"

#include "core/io/no_handler.h"
#include "frontend/client_limits.h"
#include "frontend/proxy_header_reader.h"
#include "frontend/tls_handshake.h"

namespace proxyd::frontend {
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
  if (!doorstep_.empty() || !context_.capacity.take_place())
    return add_to_doorstep(std::move(visitor), descriptor);
  let_in(std::move(visitor), descriptor, listener->proxy_protocol);
}

void Reception::let_in(Visitor visitor, int descriptor, bool sends_proxy_header) {
  visitor.head_deadline = context_.loop.now() + context_.clients().header_timeout;
  if (sends_proxy_header) {
    new ProxyHeaderReader(context_, std::move(visitor), descriptor);
  } else {
    start_serving(context_, std::move(visitor), descriptor);
  }
}

void Reception::add_to_doorstep(Visitor visitor, int descriptor) {
  Newcomer& newcomer = doorstep_.emplace_back();
  newcomer.position = std::prev(doorstep_.end());
  newcomer.descriptor = descriptor;
  newcomer.sends_proxy_header = visitor.link.listener->proxy_protocol;
  newcomer.client = context_.newcomer_key(visitor.link.peer);
  newcomer.arrived = context_.loop.now();
  newcomer.visitor = std::move(visitor);
  waiting_.set(newcomer, newcomer.client, 1);
  if (doorstep_.size() > kLongestDoorstep) turn_away(static_cast<Newcomer&>(waiting_.largest()->newest()));
  if (!retry_.armed()) context_.loop.arm(retry_, {});
}

// Heavy addresses come last, so that they do not take the places that were made for others.
void Reception::serve_doorstep() {
  for (const bool heavy : {false, true}) {
    search_failed_ = false;
    for (auto next = doorstep_.begin(); next != doorstep_.end();) {
      Newcomer& newcomer = *next++;
      if (context_.capacity.is_heavy(newcomer.client) == heavy) serve(newcomer);
    }
  }
  doorstep_.empty() ? on_empty_() : context_.loop.arm(retry_, kRetryInterval);
}

void Reception::serve(Newcomer& newcomer) {
  if (find_place(newcomer)) {
    let_in(std::move(newcomer.visitor), newcomer.descriptor, newcomer.sends_proxy_header);
    doorstep_.erase(newcomer.position);
  } else if (context_.loop.now() >= newcomer.arrived + kLongestWait) {
    turn_away(newcomer);
  }
}

void Reception::turn_away(Newcomer& newcomer) {
  context_.refuse(std::move(newcomer.visitor), kFull);
  doorstep_.erase(newcomer.position);
}

bool Reception::find_place(Newcomer& newcomer) {
  // More than once only after a reload has lowered the limit.
  while (!context_.capacity.take_place()) {
    if (search_failed_ || context_.loop.now() < newcomer.next_request_for_room) return false;
    const bool has_asked = newcomer.next_request_for_room != Instant();
    const Capacity::Room room = context_.capacity.make_room(newcomer.client, has_asked, context_.loop.now());
    search_failed_ = room == Capacity::Room::none;
    if (room == Capacity::Room::asked_for)
      newcomer.next_request_for_room = context_.loop.now() + Capacity::kTimeForOtherWorker;
    if (room != Capacity::Room::made) return false;
  }
  return true;
}

}  // namespace proxyd::frontend
