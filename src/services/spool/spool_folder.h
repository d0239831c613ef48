#pragma once

#include <functional>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"

namespace proxyd::spool {

// The folder for spool files. A worker may lack the rights to make or even reach it, so when it stops
// working, the master is asked to open it again.
class SpoolFolder : Pinned {
 public:
  explicit SpoolFolder(io::Loop& loop) : loop_(loop) {}

  // Null if there is none.
  const os::SharedFd& fd() const { return fd_; }
  void set(os::Fd folder) { fd_ = folder ? os::share(std::move(folder)) : nullptr; }

  // `ask` leads to on_renewed(). Without it, there is no renewal.
  void renew_by(std::function<void()> ask);
  // False if there is nobody to ask.
  bool renew();
  bool is_being_renewed() const { return is_being_renewed_; }
  // `folder` is empty if the master could not open it either.
  void on_renewed(os::Fd folder);

 private:
  void ask_now() { ask_(); }

  io::Loop& loop_;
  os::SharedFd fd_;
  std::function<void()> ask_;
  bool is_being_renewed_ = false;
  Instant next_request_at_;
  Timer request_{Callback::to<&SpoolFolder::ask_now>(this)};
};

}  // namespace proxyd::spool
