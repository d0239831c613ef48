#pragma once

#include <sys/eventfd.h>

#include <atomic>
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
  void trigger() const {
    is_triggered_ = true;
    eventfd_write(fd_.get(), 1);
  }
  bool is_triggered() const { return is_triggered_; }
  // Readable from the first trigger() on.
  int fd() const { return fd_.get(); }

 private:
  os::Fd fd_;
  mutable std::atomic<bool> is_triggered_ = false;
};

}  // namespace proxyd::redis
