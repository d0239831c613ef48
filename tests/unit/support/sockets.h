#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "core/base/check.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::test {

// A non-blocking listener, by default on a free loopback port.
struct Listener {
  explicit Listener(const os::SocketAddress& where = {*os::IpAddress::parse("127.0.0.1"), 0},
                    int backlog = 1024)
      : fd(socket(where.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    PROXYD_CHECK(bind(fd.get(), where.get(), where.size()) == 0 && listen(fd.get(), backlog) == 0);
    address = *os::SocketAddress::local_of(fd.get());
  }

  // A connected, non-blocking client.
  os::Fd dial() const {
    os::Fd client(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    PROXYD_CHECK(connect(client.get(), address.get(), address.size()) == 0);
    PROXYD_CHECK(fcntl(client.get(), F_SETFL, O_NONBLOCK) == 0);
    return client;
  }

  // Empty if no connection waits.
  os::Fd take() const { return os::Fd(accept4(fd.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)); }

  os::Fd fd;
  os::SocketAddress address;
};

// Both ends are non-blocking.
struct SocketPair {
  os::Fd near;
  os::Fd far;
};

inline SocketPair tcp_pair() {
  const Listener listener;
  SocketPair pair{.far = listener.dial()};
  while (!pair.near) pair.near = listener.take();
  const int on = 1;
  for (const int fd : {pair.near.get(), pair.far.get()})
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return pair;
}

inline SocketPair unix_pair() {
  std::array<int, 2> fds{};
  PROXYD_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds.data()) == 0);
  return {os::Fd(fds[0]), os::Fd(fds[1])};
}

// Makes the kernel take as little as possible at once.
inline void send_text(const os::Fd& fd, std::string_view text) {
  PROXYD_CHECK(send(fd.get(), text.data(), text.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(text.size()));
}

inline void close_with_reset(os::Fd& fd) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  fd.reset();
}

// While this lives, the process can open nothing.
class NoDescriptorsLeft {
 public:
  NoDescriptorsLeft() {
    getrlimit(RLIMIT_NOFILE, &saved_);
    const rlimit none{.rlim_cur = 0, .rlim_max = saved_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptorsLeft() { setrlimit(RLIMIT_NOFILE, &saved_); }

 private:
  rlimit saved_{};
};

// A byte pattern that reveals any loss, repeat or swap.
inline std::string patterned(size_t size) {
  std::string text;
  for (size_t line = 0; text.size() < size; ++line)
    text += std::to_string(line) + std::string(line % 509, '.');
  text.resize(size);
  return text;
}

}  // namespace proxyd::test
