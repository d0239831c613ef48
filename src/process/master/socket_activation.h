#pragma once

#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

struct ActivatedSocket {
  os::Fd fd;         // listening, non-blocking and close-on-exec, with TCP_NODELAY if it is TCP
  std::string name;  // FileDescriptorName=, by default the unit's name; "unknown" if none was passed
  os::SocketAddress address;
};

// Takes the sockets in $LISTEN_FDS. The variables are unset, so a second call or an upgraded master finds
// none.
Result<std::vector<ActivatedSocket>> take_activated_sockets();

}  // namespace proxyd::master
