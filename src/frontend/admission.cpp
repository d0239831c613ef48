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

constexpr size_t kMaxQueueLength = 4096;
constexpr Duration kMaxQueueTime = 250ms;
constexpr Duration kRetryInterval = 1ms;

}  // namespace

void Admission::on_accepted(os::Fd socket, const std::shared_ptr<const ListenerState>& listener) {
  context_.metrics.counters.connections_accepted.add();
  const std::optional<os::SocketAddress> address = os::SocketAddress::peer_of(socket.get());
  if (!address) return;  // The client has already reset the connection.
  const Instant now = context_.loop.now();
  const config::Clients& clients = context_.clients();
  if (listener->proxy_protocol && !clients.trusted_proxies.contains(address->ip())) {
    return context_.faults.report(kUntrusted, address->ip(), nullptr, now);
  }
  const int descriptor = socket.get();
  AcceptedClient accepted{.socket = context_.loop.adopt(std::move(socket), io::no_handler()),
                          .client_info = {.peer = address->ip(),
                                          .listener = listener,
                                          .server_port = listener->address.port,
                                          .peer_port = address->is_unix() ? uint16_t{0} : address->port()}};
  // Check the per-IP limit first, so that a client that is over it cannot cause an eviction.
  if (const auto fault =
          check_per_ip_limit(context_.addresses, clients, accepted.client_info.peer, accepted.permit)) {
    return context_.refuse(std::move(accepted), *fault);
  }
  if (!queue_.empty() || !context_.limiter.try_reserve()) return enqueue(std::move(accepted), descriptor);
  admit(std::move(accepted), descriptor, listener->proxy_protocol);
}

void Admission::admit(AcceptedClient accepted, int descriptor, bool sends_proxy_header) {
  accepted.head_deadline = context_.loop.now() + context_.clients().header_timeout;
  if (sends_proxy_header) {
    new ProxyHeaderReader(context_, std::move(accepted), descriptor);
  } else {
    start_serving(context_, std::move(accepted), descriptor);
  }
}

void Admission::enqueue(AcceptedClient accepted, int descriptor) {
  QueuedClient& queued = queue_.emplace_back();
  queued.position = std::prev(queue_.end());
  queued.descriptor = descriptor;
  queued.sends_proxy_header = accepted.client_info.listener->proxy_protocol;
  queued.client = context_.key_for_peer(accepted.client_info.peer);
  queued.arrived = context_.loop.now();
  queued.accepted = std::move(accepted);
  queue_usage_.set(queued, queued.client, 1);
  if (queue_.size() > kMaxQueueLength) refuse(static_cast<QueuedClient&>(queue_usage_.largest()->newest()));
  if (!retry_.armed()) context_.loop.arm(retry_, {});
}

// Heavy clients go last, so that they do not use up the capacity that was freed for others.
void Admission::process_queue() {
  for (const bool heavy : {false, true}) {
    search_failed_ = false;
    for (auto next = queue_.begin(); next != queue_.end();) {
      QueuedClient& queued = *next++;
      if (context_.limiter.is_heavy(queued.client) == heavy) try_admit(queued);
    }
  }
  queue_.empty() ? on_empty_() : context_.loop.arm(retry_, kRetryInterval);
}

void Admission::try_admit(QueuedClient& queued) {
  if (reserve_or_evict(queued)) {
    admit(std::move(queued.accepted), queued.descriptor, queued.sends_proxy_header);
    queue_.erase(queued.position);
  } else if (context_.loop.now() >= queued.arrived + kMaxQueueTime) {
    refuse(queued);
  }
}

void Admission::refuse(QueuedClient& queued) {
  context_.refuse(std::move(queued.accepted), kFull);
  queue_.erase(queued.position);
}

bool Admission::reserve_or_evict(QueuedClient& queued) {
  // This loop evicts more than one connection only after a reload has lowered the limit.
  while (!context_.limiter.try_reserve()) {
    if (search_failed_ || context_.loop.now() < queued.next_eviction_at) return false;
    const bool has_asked = queued.next_eviction_at != Instant();
    const ConnectionLimiter::Room room =
        context_.limiter.make_room(queued.client, has_asked, context_.loop.now());
    search_failed_ = room == ConnectionLimiter::Room::none;
    if (room == ConnectionLimiter::Room::asked_for)
      queued.next_eviction_at = context_.loop.now() + ConnectionLimiter::kTimeForOtherWorker;
    if (room != ConnectionLimiter::Room::made) return false;
  }
  return true;
}

}  // namespace proxyd::frontend
