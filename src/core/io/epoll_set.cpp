#include "core/io/epoll_set.h"

#include <algorithm>
#include <cerrno>
#include <span>

#include "core/base/check.h"

namespace proxyd::io {

int EpollSet::add(int fd, uint32_t events, EpollTarget& target) {
  if (fd < 0) return EBADF;
  if (static_cast<size_t>(fd) >= entries_.size()) entries_.resize(fd + 1);
  const int error = control(EPOLL_CTL_ADD, fd, events);
  if (error == 0) entries_[fd].target = &target;
  return error;
}

void EpollSet::change(int fd, uint32_t events) { control(EPOLL_CTL_MOD, fd, events); }

void EpollSet::remove(int fd) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  forget(fd);
}

void EpollSet::forget(int fd) {
  if (static_cast<size_t>(fd) < entries_.size()) entries_[fd] = {nullptr, entries_[fd].serial + 1};
}

EpollTarget* EpollSet::find(RegistrationId registration) const {
  const Entry& entry = entries_[static_cast<uint32_t>(registration)];
  return entry.serial == registration >> 32 ? entry.target : nullptr;
}

void EpollSet::wait(Duration timeout) {
  const auto timeout_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
  const int count = epoll_wait(epoll_.get(), events_.data(), kBatch, timeout_ms);
  PROXYD_CHECK(count >= 0 || errno == EINTR);
  event_count_ = std::max(count, 0);
}

void EpollSet::dispatch() {
  for (const epoll_event& event : std::span(events_).first(event_count_)) {
    if (EpollTarget* target = find(event.data.u64)) target->on_events(event.events);
  }
}

int EpollSet::control(int operation, int fd, uint32_t events) {
  epoll_event event{.events = events, .data = {.u64 = registration(fd)}};
  return epoll_ctl(epoll_.get(), operation, fd, &event) == 0 ? 0 : errno;
}

}  // namespace proxyd::io
