#include "master/systemd.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>

#include "base/text.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr Duration kResendDelay = std::chrono::milliseconds(50);
constexpr int kFeedingsPerTimeout = 3;
constexpr size_t kMaxStatusSize = 1024;  // systemd drops a message of more than 4 KiB

// A path, or with a leading @, a name in the abstract namespace.
std::optional<os::SocketAddress> parse_notify_address(std::string_view text) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (!text.starts_with('/') && !text.starts_with('@')) return std::nullopt;
  if (text.size() >= sizeof address.sun_path) return std::nullopt;
  text.copy(address.sun_path, text.size());
  if (text.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + text.size());
  return os::SocketAddress(reinterpret_cast<const sockaddr*>(&address), size);
}

// Takes ownership of `names`, which libsystemd allocated.
std::vector<ActivatedSocket> own_sockets(int count, char** names) {
  std::vector<ActivatedSocket> sockets;
  for (int i = 0; i < count; ++i) {
    sockets.push_back({os::Fd(SD_LISTEN_FDS_START + i), names[i]});
    std::free(names[i]);
  }
  std::free(static_cast<void*>(names));
  return sockets;
}

Result<> prepare(ActivatedSocket& socket) {
  const int fd = socket.fd.get();
  const std::string subject = concat("the socket '", socket.name, "' from systemd");
  const bool tcp = sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, /*listening=*/1, /*port=*/0) > 0;
  if (!tcp && sd_is_socket(fd, AF_UNIX, SOCK_STREAM, /*listening=*/1) <= 0) {
    return Error{concat(subject, " is not a listening stream socket: use ListenStream= with Accept=no")};
  }
  const int on = 1;
  const auto address = os::SocketAddress::local_of(fd);
  if (!address || ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK) != 0 ||
      (tcp && ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)) {
    const int code = errno;
    return system_error(concat("cannot use ", subject), code);
  }
  socket.address = *address;
  return {};
}

}  // namespace

ServiceManager::ServiceManager(io::Loop& loop) : loop_(loop) {
  const char* named = std::getenv("NOTIFY_SOCKET");
  if (named == nullptr || *named == '\0') return;
  if (const auto address = parse_notify_address(named)) {
    address_ = *address;
    socket_.reset(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }
  if (!socket_) {
    telemetry::log(telemetry::Level::warn, concat("cannot notify systemd at $NOTIFY_SOCKET, ", named));
    return;
  }
  if (uint64_t microseconds = 0; sd_watchdog_enabled(/*unset_environment=*/0, &microseconds) > 0) {
    const uint64_t longest = kForever / std::chrono::microseconds(1);
    feeding_interval_ = std::chrono::microseconds(std::min(microseconds, longest) / kFeedingsPerTimeout);
    feed_watchdog();
  }
}

void ServiceManager::ready(std::string_view status) {
  // A second line would be read as another assignment.
  announce(concat("READY=1\nSTATUS=", status.substr(0, std::min(status.find('\n'), kMaxStatusSize))));
}

void ServiceManager::reloading() { announce("RELOADING=1\nSTATUS=reloading"); }

void ServiceManager::stopping() { announce("STOPPING=1\nSTATUS=quitting"); }

void ServiceManager::announce(std::string state) {
  if (!socket_) return;
  state_ = std::move(state);
  send_state();
}

void ServiceManager::send_state() {
  if (state_.empty()) return;
  if (try_send(state_)) return state_.clear();
  loop_.arm(resend_timer_, kResendDelay);
}

void ServiceManager::feed_watchdog() {
  const bool sent = try_send("WATCHDOG=1");
  loop_.arm(feeding_timer_, sent ? feeding_interval_ : std::min(feeding_interval_, kResendDelay));
}

// Not sd_notify(), which waits without limit while systemd's queue is full.
bool ServiceManager::try_send(std::string_view message) const {
  return ::sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL, address_.get(),
                  address_.size()) >= 0;
}

Result<std::vector<ActivatedSocket>> take_activated_sockets() {
  char** names = nullptr;
  // This also sets close-on-exec.
  const int count = sd_listen_fds_with_names(/*unset_environment=*/1, &names);
  if (count < 0) return system_error("cannot take the sockets in $LISTEN_FDS and $LISTEN_FDNAMES", -count);
  std::vector<ActivatedSocket> sockets = own_sockets(count, names);
  for (ActivatedSocket& socket : sockets) {
    if (auto prepared = prepare(socket); !prepared) return prepared.error();
  }
  return sockets;
}

}  // namespace proxyd::master
