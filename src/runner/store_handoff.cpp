#include "runner/store_handoff.h"

#include <sys/stat.h>
#include <sys/un.h>

#include <array>

#include "base/text.h"
#include "os/socket_pair.h"
#include "os/unix_socket.h"
#include "telemetry/log.h"

namespace proxyd::runner {
namespace {

std::optional<os::SocketAddress> handoff_address(const os::Fd& jobs_dir) {
  struct stat folder {};
  if (::fstat(jobs_dir.get(), &folder) != 0) return std::nullopt;
  const std::string name = concat("proxyd-jobs-", folder.st_dev, '-', folder.st_ino);
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return os::SocketAddress(reinterpret_cast<const sockaddr*>(&address),
                           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size));
}

os::Fd handoff_socket() { return os::Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

bool is_of_own_user(const os::Fd& socket) {
  const auto peer = os::peer_credentials(socket.get());
  return peer && peer->uid == ::geteuid();
}

}  // namespace

void StoreHandoff::claim(const os::Fd& jobs_dir, const os::Fd& door_outside) {
  const auto address = handoff_address(jobs_dir);
  const os::Fd socket = handoff_socket();
  if (address && ::connect(socket.get(), address->get(), address->size()) == 0 && is_of_own_user(socket))
    os::send_descriptors(socket.get(), std::array{door_outside.get()});
}

StoreHandoff::StoreHandoff(io::Loop& loop, const os::Fd& jobs_dir, OnClaimed on_claimed)
    : loop_(loop), on_claimed_(std::move(on_claimed)), listener_(handoff_socket()) {
  const auto address = handoff_address(jobs_dir);
  if (address && ::bind(listener_.get(), address->get(), address->size()) == 0 &&
      ::listen(listener_.get(), SOMAXCONN) == 0) {
    acceptor_ = loop_.accept(listener_.get(), *this);
    acceptor_->resume();
  } else {
    StoreHandoff::on_accept_failed(errno);
  }
}

void StoreHandoff::on_accepted(os::Fd socket) {
  if (!is_of_own_user(socket)) return;
  watcher_.reset();
  claimant_ = std::move(socket);
  watcher_ =
      loop_.watch(claimant_.get(), {.readable = true}, [this](io::Readiness /*ready*/) { receive_door(); });
}

void StoreHandoff::on_accept_failed(int error) {
  telemetry::log(
      telemetry::Level::warn,
      system_error("a new daemon will get the job stores only when this runner exits", error).message);
}

void StoreHandoff::receive_door() {
  std::array<char, 1> carrier{};
  os::Received received = os::receive_with_descriptors(claimant_.get(), carrier, 1);
  if (received.size < 0 && errno == EAGAIN) return;
  watcher_.reset();
  claimant_.reset();
  if (received.descriptors.empty()) return;
  // The name is freed for the new runner, whose master may die too.
  acceptor_.reset();
  listener_.reset();
  on_claimed_(os::share(std::move(received.descriptors.front())));
}

}  // namespace proxyd::runner
