#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/units.h"
#include "core/os/fd.h"

namespace proxyd::io {

// Receives the events of a descriptor in an EpollSet.
class EpollTarget {
 public:
  virtual void on_events(uint32_t events) = 0;

 protected:
  ~EpollTarget() = default;
};

// An epoll instance. Events carry a descriptor and a serial number rather than a pointer, because they can
// outlive their target: later in the same batch, or while a forked child still holds the descriptor.
class EpollSet : Pinned {
 public:
  using RegistrationId = uint64_t;

  explicit EpollSet(os::Fd epoll) : epoll_(std::move(epoll)) {}

  // Returns 0 or an errno.
  int add(int fd, uint32_t events, EpollTarget& target);
  void change(int fd, uint32_t events);
  void remove(int fd);
  // Saves remove()'s system call when `fd` is about to be closed.
  void forget(int fd);

  // Identifies the current registration of `fd`.
  RegistrationId registration(int fd) const {
    return RegistrationId{entries_[fd].serial} << 32 | static_cast<uint32_t>(fd);
  }
  // Null once that registration has ended.
  EpollTarget* find(RegistrationId registration) const;

  void wait(Duration timeout);
  void dispatch();

 private:
  static constexpr size_t kBatch = 256;

  struct Entry {
    EpollTarget* target = nullptr;
    uint32_t serial = 0;
  };

  int control(int operation, int fd, uint32_t events);

  os::Fd epoll_;
  std::vector<Entry> entries_;  // by descriptor
  size_t event_count_ = 0;
  std::array<epoll_event, kBatch> events_{};
};

}  // namespace proxyd::io
