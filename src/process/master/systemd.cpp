#include "process/master/systemd.h"

#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr Duration kResendDelay = std::chrono::milliseconds(50);
constexpr int kFeedingsPerTimeout = 3;
constexpr size_t kMaxStatusSize = 1024;  // systemd drops a message of more than 4 KiB

// `text` is a path or, with a leading @, a name in the abstract namespace.
std::optional<os::SocketAddress> parse_notify_address(std::string_view text) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (!text.starts_with('/') && !text.starts_with('@')) return std::nullopt;
  if (text.size() >= sizeof address.sun_path) return std::nullopt;
  text.copy(address.sun_path, text.size());
  if (text.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + text.size());
  return os::SocketAddress(reinterpret_cast<const sockaddr*>(&address), size);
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

// sd_notify() is avoided because it blocks indefinitely while systemd's queue is full.
bool ServiceManager::try_send(std::string_view message) const {
  return ::sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL, address_.get(),
                  address_.size()) >= 0;
}

}  // namespace proxyd::master
