#pragma once

#include <string>

#include "core/base/result.h"
#include "core/os/unix_socket.h"
#include "services/control/handover.h"

namespace proxyd::control {

// Refuses a default socket under /tmp whose folder is not private, since anyone could have made it first.
Result<> check_socket_folder(const std::string& socket_path);

// A daemon's listening control socket, and the lock that keeps a second daemon from taking it.
// The destructor removes both files.
class Endpoint {
 public:
  static Result<Endpoint> claim(const std::string& path);
  static Endpoint resume(const Json& saved, const HandoverReader& handover);
  Json save(HandoverWriter& handover) const;

  int socket() const { return listener_.socket.get(); }

 private:
  Endpoint(os::Fd lock, os::OwnedFile lock_file, os::UnixListener listener)
      : lock_(std::move(lock)), lock_file_(std::move(lock_file)), listener_(std::move(listener)) {}

  os::Fd lock_;  // released last
  os::OwnedFile lock_file_;
  os::UnixListener listener_;
};

}  // namespace proxyd::control
