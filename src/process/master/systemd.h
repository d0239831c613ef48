#pragma once

#include <string>
#include <string_view>

#include "core/io/loop.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

// Reports the daemon's state to systemd, and pings systemd's watchdog while the loop runs. It does nothing
// without $NOTIFY_SOCKET. The variables stay in the environment, so that an upgraded master can use them.
class ServiceManager : Pinned {
 public:
  explicit ServiceManager(io::Loop& loop);

  // `status` is shown by `systemctl status`.
  void ready(std::string_view status);
  // ready() must follow, even if the reload fails.
  void reloading();
  void stopping();

 private:
  void announce(std::string state);
  void send_state();
  void feed_watchdog();
  bool try_send(std::string_view message) const;

  io::Loop& loop_;
  os::SocketAddress address_;
  os::Fd socket_;
  std::string state_;  // unsent; a newer state replaces it
  Duration feeding_interval_{};
  Timer resend_timer_{Callback::to<&ServiceManager::send_state>(this)};
  Timer feeding_timer_{Callback::to<&ServiceManager::feed_watchdog>(this)};
};

}  // namespace proxyd::master
