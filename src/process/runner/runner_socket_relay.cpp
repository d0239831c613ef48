#include "process/runner/runner_socket_relay.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "core/os/socket_pair.h"
#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::runner {
namespace {

constexpr Duration kCheckInterval = std::chrono::milliseconds(50);
constexpr int kForwardsPerTurn = 64;

}  // namespace

RunnerSocketRelay::RunnerSocketRelay(io::Loop& loop, os::SharedFd server_end, Callback on_clients_gone)
    : loop_(loop), server_end_(std::move(server_end)), on_clients_gone_(on_clients_gone) {
  loop_.arm(check_timer_, {});
}

// A datagram socket learns that its peer has closed only by sending. Nothing reads these empty datagrams.
void RunnerSocketRelay::check_for_clients() {
  const bool is_sent = ::send(server_end_->get(), "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) == 0;
  if (is_sent || (errno != ECONNREFUSED && errno != ENOTCONN)) return loop_.arm(check_timer_, kCheckInterval);
  watcher_.reset();
  on_clients_gone_();
}

void RunnerSocketRelay::forward_to(os::SharedFd next_socket) {
  next_socket_ = std::move(next_socket);
  watcher_ = loop_.watch(server_end_->get(), {.readable = true},
                         [this](io::Readiness /*ready*/) { forward_connections(); });
}

// A connection that cannot be forwarded is closed, and its client then resends the request.
void RunnerSocketRelay::forward_connections() {
  for (int count = 0; count < kForwardsPerTurn; ++count) {
    const Result<os::Fd> connection = jobs::accept_connection(server_end_->get());
    if (!connection) return;
    if (*connection) os::send_descriptors(next_socket_->get(), std::array{connection->get()});
  }
}

}  // namespace proxyd::runner
