#pragma once

#include <functional>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"

namespace proxyd::spool {

// The folder for spool files. A worker may lack the rights to create or even reach the folder, so it asks the
// master to reopen it when it stops working.
class SpoolFolder : Pinned {
 public:
  explicit SpoolFolder(io::Loop& loop) : loop_(loop) {}

  // Null if there is no folder.
  const os::SharedFd& fd() const { return fd_; }
  void set(os::Fd folder) { fd_ = folder ? os::share(std::move(folder)) : nullptr; }

  // `ask` must lead to a call of on_renewed(). Without `ask`, the folder is never renewed.
  void renew_by(std::function<void()> ask);
  // Returns false if renew_by() has set no function.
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
