#include "process/runner/runner_socket_relay.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "core/os/socket_pair.h"
#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::runner {
namespace {

constexpr Duration kProbeInterval = std::chrono::milliseconds(50);
constexpr int kLinksPerTurn = 64;

}  // namespace

RunnerSocketRelay::RunnerSocketRelay(io::Loop& loop, os::SharedFd inside, Callback on_deserted)
    : loop_(loop), inside_(std::move(inside)), on_deserted_(on_deserted) {
  loop_.arm(probe_, {});
}

// A datagram socket learns that its peer has closed only by sending. Nobody reads what it sends.
void RunnerSocketRelay::probe() {
  const bool is_sent = ::send(inside_->get(), "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) == 0;
  if (is_sent || (errno != ECONNREFUSED && errno != ENOTCONN)) return loop_.arm(probe_, kProbeInterval);
  watcher_.reset();
  on_deserted_();
}

void RunnerSocketRelay::forward_to(os::SharedFd next_door) {
  next_door_ = std::move(next_door);
  watcher_ =
      loop_.watch(inside_->get(), {.readable = true}, [this](io::Readiness /*ready*/) { forward_links(); });
}

// A link that cannot be sent on is closed, and its question is then asked again.
void RunnerSocketRelay::forward_links() {
  for (int count = 0; count < kLinksPerTurn; ++count) {
    const Result<os::Fd> link = jobs::accept_connection(inside_->get());
    if (!link) return;
    if (*link) os::send_descriptors(next_door_->get(), std::array{link->get()});
  }
}

}  // namespace proxyd::runner
