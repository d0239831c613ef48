#pragma once

#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

struct ActivatedSocket {
  os::Fd fd;         // listening, non-blocking and close-on-exec, with TCP_NODELAY if it is TCP
  std::string name;  // FileDescriptorName=, whose default is the unit's name; "unknown" if none came
  os::SocketAddress address;
};

// The sockets of $LISTEN_FDS. It unsets the variables, so a second call or an upgraded master finds none.
Result<std::vector<ActivatedSocket>> take_activated_sockets();

}  // namespace proxyd::master
