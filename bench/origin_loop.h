// The listener and the event loop that the origins share.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <string>
#include <unordered_map>

inline std::string contents(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Returns -1 on failure. Accepted sockets inherit TCP_NODELAY.
inline int listen_on_loopback(uint16_t port) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const int yes = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr{htonl(INADDR_LOOPBACK)}};
  const bool is_bound = bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return is_bound && listen(fd, SOMAXCONN) == 0 ? fd : -1;
}

inline void watch(int epoll, int fd, uint32_t events) {
  epoll_event event{.events = events, .data{.fd = fd}};
  epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
}

// A Connection is made from a socket and the script. Its serve(is_readable) returns false once it is
// finished.
template <typename Connection, typename Script>
[[noreturn]] void serve_forever(int listener, const Script& script) {
  const int epoll = epoll_create1(0);
  watch(epoll, listener, EPOLLIN);
  std::unordered_map<int, Connection> connections;
  std::array<epoll_event, 256> events{};
  for (;;) {
    const int count = epoll_wait(epoll, events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      const int fd = events[i].data.fd;
      if (fd != listener) {
        if (!connections.at(fd).serve(events[i].events & EPOLLIN)) connections.erase(fd);
        continue;
      }
      for (int client; (client = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        connections.try_emplace(client, client, script);
        watch(epoll, client, EPOLLIN | EPOLLOUT | EPOLLET);
      }
    }
  }
}
