#pragma once

#include <string>
#include <string_view>

#include "core/io/loop.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

// Tells systemd the daemon's state, and feeds its watchdog for as long as the loop turns. Without
// $NOTIFY_SOCKET it does nothing. It leaves the environment alone, so that an upgraded master carries on.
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
  std::string state_;  // the latest replaces one that is still unsent
  Duration feeding_interval_{};
  Timer resend_timer_{Callback::to<&ServiceManager::send_state>(this)};
  Timer feeding_timer_{Callback::to<&ServiceManager::feed_watchdog>(this)};
};

}  // namespace proxyd::master
