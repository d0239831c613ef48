#include "frontend/admission.h"

#include "core/io/no_handler.h"
#include "frontend/per_ip_limit.h"
#include "frontend/proxy_header_reader.h"
#include "frontend/tls_handshake.h"

namespace proxyd::frontend {
namespace {

using namespace std::chrono_literals;

constexpr http::Fault kFull{http::FaultKind::max_connections, "every connection is busy", "max_connections"};
constexpr http::Fault kUntrusted{http::FaultKind::untrusted_proxy,
                                 "only a trusted proxy may connect to a PROXY protocol listener",
                                 "clients.trusted_proxies"};

constexpr size_t kLongestAdmissionQueue = 4096;
constexpr Duration kLongestWait = 250ms;
constexpr Duration kRetryInterval = 1ms;

}  // namespace

void Admission::greet(os::Fd socket, const std::shared_ptr<const ListenerState>& listener) {
  context_.metrics.counters.connections_accepted.add();
  const std::optional<os::SocketAddress> address = os::SocketAddress::peer_of(socket.get());
  if (!address) return;  // it has already reset
  const Instant now = context_.loop.now();
  const config::Clients& clients = context_.clients();
  if (listener->proxy_protocol && !clients.trusted_proxies.contains(address->ip())) {
    return context_.faults.report(kUntrusted, address->ip(), nullptr, now);
  }
  const int descriptor = socket.get();
  AcceptedClient accepted{
      .socket = context_.loop.adopt(std::move(socket), io::no_handler()),
      .link = {.peer = address->ip(), .listener = listener, .server_port = listener->address.port}};
  // Before it can take anyone's place.
  if (const auto fault = admit_connection(context_.addresses, clients, accepted.link.peer, accepted.permit)) {
    return context_.refuse(std::move(accepted), *fault);
  }
  if (!admission_queue_.empty() || !context_.capacity.take_place())
    return add_to_admission_queue(std::move(accepted), descriptor);
  let_in(std::move(accepted), descriptor, listener->proxy_protocol);
}

void Admission::let_in(AcceptedClient accepted, int descriptor, bool sends_proxy_header) {
  accepted.head_deadline = context_.loop.now() + context_.clients().header_timeout;
  if (sends_proxy_header) {
    new ProxyHeaderReader(context_, std::move(accepted), descriptor);
  } else {
    start_serving(context_, std::move(accepted), descriptor);
  }
}

void Admission::add_to_admission_queue(AcceptedClient accepted, int descriptor) {
  QueuedClient& newcomer = admission_queue_.emplace_back();
  newcomer.position = std::prev(admission_queue_.end());
  newcomer.descriptor = descriptor;
  newcomer.sends_proxy_header = accepted.link.listener->proxy_protocol;
  newcomer.client = context_.newcomer_key(accepted.link.peer);
  newcomer.arrived = context_.loop.now();
  newcomer.accepted = std::move(accepted);
  waiting_.set(newcomer, newcomer.client, 1);
  if (admission_queue_.size() > kLongestAdmissionQueue)
    turn_away(static_cast<QueuedClient&>(waiting_.largest()->newest()));
  if (!retry_.armed()) context_.loop.arm(retry_, {});
}

// Heavy addresses come last, so that they do not take the places that were made for others.
void Admission::serve_admission_queue() {
  for (const bool heavy : {false, true}) {
    search_failed_ = false;
    for (auto next = admission_queue_.begin(); next != admission_queue_.end();) {
      QueuedClient& newcomer = *next++;
      if (context_.capacity.is_heavy(newcomer.client) == heavy) serve(newcomer);
    }
  }
  admission_queue_.empty() ? on_empty_() : context_.loop.arm(retry_, kRetryInterval);
}

void Admission::serve(QueuedClient& newcomer) {
  if (find_place(newcomer)) {
    let_in(std::move(newcomer.accepted), newcomer.descriptor, newcomer.sends_proxy_header);
    admission_queue_.erase(newcomer.position);
  } else if (context_.loop.now() >= newcomer.arrived + kLongestWait) {
    turn_away(newcomer);
  }
}

void Admission::turn_away(QueuedClient& newcomer) {
  context_.refuse(std::move(newcomer.accepted), kFull);
  admission_queue_.erase(newcomer.position);
}

bool Admission::find_place(QueuedClient& newcomer) {
  // More than once only after a reload has lowered the limit.
  while (!context_.capacity.take_place()) {
    if (search_failed_ || context_.loop.now() < newcomer.next_request_for_room) return false;
    const bool has_asked = newcomer.next_request_for_room != Instant();
    const ConnectionLimiter::Room room =
        context_.capacity.make_room(newcomer.client, has_asked, context_.loop.now());
    search_failed_ = room == ConnectionLimiter::Room::none;
    if (room == ConnectionLimiter::Room::asked_for)
      newcomer.next_request_for_room = context_.loop.now() + ConnectionLimiter::kTimeForOtherWorker;
    if (room != ConnectionLimiter::Room::made) return false;
  }
  return true;
}

}  // namespace proxyd::frontend
