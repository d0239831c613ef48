#include "frontend/descriptor_reserve.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>

namespace proxyd::frontend {
namespace {

constexpr http::Fault kOutOfDescriptors{http::FaultKind::max_connections,
                                        "the worker has no file descriptor left; raise its nofile limit",
                                        "max_connections"};

constexpr size_t kSpares = 4;
constexpr int kMaxRefusalsPerTurn = 64;
// This is shorter than a listener's retry delay, so that the reserve is first to get a freed descriptor.
constexpr Duration kRefillInterval = std::chrono::milliseconds(1);

}  // namespace

DescriptorReserve::DescriptorReserve(Context& context, Admission& admission)
    : context_(context), admission_(admission) {
  refill();
}

bool DescriptorReserve::serve_queue(int socket, const std::shared_ptr<const ListenerState>& listener) {
  for (int count = 0; count < kMaxRefusalsPerTurn && !spares_.empty(); ++count) {
    spares_.pop_back();
    os::Fd connection(accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const bool is_last = !connection && errno != ECONNABORTED;
    const std::optional<os::SocketAddress> peer =
        connection ? os::SocketAddress::peer_of(connection.get()) : std::nullopt;
    if (peer && may_admit(peer->ip(), *listener)) {
      admission_.on_accepted(std::move(connection), listener);
      context_.loop.arm(retry_, kRefillInterval);
      return true;
    }
    if (peer) {
      context_.metrics.counters.connections_accepted.add();
      context_.faults.report(kOutOfDescriptors, peer->ip(), nullptr, context_.loop.now());
      if (!listener->tls) context_.refused.refuse_synchronously(connection, kOutOfDescriptors);
    }
    connection.reset();
    refill();
    if (is_last) return false;
  }
  return !spares_.empty();
}

// The last spare is kept for refusals.
bool DescriptorReserve::may_admit(const os::IpAddress& peer, const ListenerState& listener) {
  if (listener.proxy_protocol && !context_.clients().trusted_proxies.contains(peer)) return false;
  return !spares_.empty() && context_.free_descriptors(context_.key_for_peer(peer));
}

void DescriptorReserve::refill() {
  while (spares_.size() < kSpares) {
    os::Fd spare(eventfd(0, EFD_CLOEXEC));
    if (!spare) return context_.loop.arm(retry_, kRefillInterval);
    spares_.push_back(std::move(spare));
  }
}

}  // namespace proxyd::frontend
