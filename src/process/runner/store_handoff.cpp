#include "process/runner/store_handoff.h"

#include <sys/stat.h>

#include <array>

#include "core/base/text.h"
#include "core/os/socket_pair.h"
#include "services/telemetry/log.h"

namespace proxyd::runner {
namespace {

// The folder's own path may be too long for a socket's address.
std::string handoff_path(const os::Fd& jobs_dir) {
  return concat("/proc/self/fd/", jobs_dir.get(), "/runner.sock");
}

bool is_same_user(const os::Fd& socket) {
  const auto peer = os::peer_credentials(socket.get());
  return peer && peer->uid == ::geteuid();
}

}  // namespace

void StoreHandoff::claim(const os::Fd& jobs_dir, const os::Fd& runner_socket_client) {
  const Result<os::Fd> socket = os::connect_to_path(handoff_path(jobs_dir));
  if (socket && is_same_user(*socket))
    os::send_descriptors(socket->get(), std::array{runner_socket_client.get()});
}

StoreHandoff::StoreHandoff(io::Loop& loop, os::SharedFd jobs_dir, OnClaimed on_claimed)
    : loop_(loop),
      jobs_dir_(std::move(jobs_dir)),
      on_claimed_(std::move(on_claimed)),
      listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const std::string path = handoff_path(*jobs_dir_);
  const auto address = os::SocketAddress::from_path(path);
  ::unlink(path.c_str());  // a runner that was killed leaves it behind
  // The socket file gets the socket's mode. Changing the umask instead would affect this process's other
  // threads.
  if (address && ::fchmod(listener_.get(), 0600) == 0 &&
      ::bind(listener_.get(), address->get(), address->size()) == 0 &&
      ::listen(listener_.get(), SOMAXCONN) == 0) {
    file_.emplace(path);
    acceptor_ = loop_.accept(listener_.get(), *this);
    acceptor_->resume();
  } else {
    StoreHandoff::on_accept_failed(errno);
  }
}

void StoreHandoff::on_accepted(os::Fd socket) {
  if (!is_same_user(socket)) return;
  watcher_.reset();
  claimant_ = std::move(socket);
  watcher_ = loop_.watch(claimant_.get(), {.readable = true},
                         [this](io::Readiness /*ready*/) { receive_runner_socket(); });
}

void StoreHandoff::on_accept_failed(int error) {
  telemetry::log(
      telemetry::Level::warn,
      system_error("a new daemon will get the job stores only when this runner exits", error).message);
}

void StoreHandoff::receive_runner_socket() {
  std::array<char, 1> byte{};
  os::Received received = os::receive_with_descriptors(claimant_.get(), byte, 1);
  if (received.size < 0 && errno == EAGAIN) return;
  watcher_.reset();
  claimant_.reset();
  if (received.descriptors.empty()) return;
  // Free the socket's path for the new runner, whose master may die too.
  file_.reset();
  acceptor_.reset();
  listener_.reset();
  on_claimed_(os::share(std::move(received.descriptors.front())));
}

}  // namespace proxyd::runner
