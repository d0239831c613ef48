#pragma once

#include <sys/eventfd.h>

#include <cerrno>
#include <memory>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::redis {

// Lets another thread end the waits of connections, so that a process can exit while Redis hangs.
class Interrupt {
 public:
  static Result<std::shared_ptr<Interrupt>> create() {
    os::Fd fd(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
    if (!fd) return system_error("cannot create an eventfd", errno);
    return std::make_shared<Interrupt>(std::move(fd));
  }
  explicit Interrupt(os::Fd fd) : fd_(std::move(fd)) {}

  // Makes the current wait and every later one fail with ECANCELED. Any thread may call it.
  void trigger() const { eventfd_write(fd_.get(), 1); }
  // Readable from the first trigger() on.
  int fd() const { return fd_.get(); }

 private:
  os::Fd fd_;
};

}  // namespace proxyd::redis
