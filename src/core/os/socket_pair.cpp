#include "core/os/socket_pair.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/check.h"

namespace proxyd::os {
namespace {

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(kMostDescriptorsAtOnce * sizeof(int))> bytes{};
};

}  // namespace

Result<SocketPair> SocketPair::make(int type, std::string_view failure) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return system_error(failure, errno);
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

ssize_t send_descriptors(int socket, std::span<const int> descriptors) {
  PROXYD_CHECK(!descriptors.empty() && descriptors.size() <= kMostDescriptorsAtOnce);
  char carrier = 0;
  iovec part{&carrier, 1};
  Ancillary ancillary;
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = ancillary.bytes.data(),
                 .msg_controllen = CMSG_SPACE(descriptors.size_bytes())};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  return ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Received receive_with_descriptors(int socket, std::span<char> room, size_t most) {
  PROXYD_CHECK(most <= kMostDescriptorsAtOnce);
  iovec part{room.data(), room.size()};
  Ancillary ancillary;
  // CMSG_LEN rather than CMSG_SPACE, whose padding could admit one more descriptor.
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = ancillary.bytes.data(),
                 .msg_controllen = most > 0 ? CMSG_LEN(most * sizeof(int)) : 0};
  Received received{.size = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT)};
  const cmsghdr* rights = received.size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return received;
  for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
    received.descriptors.emplace_back(fd);
  }
  return received;
}

}  // namespace proxyd::os
