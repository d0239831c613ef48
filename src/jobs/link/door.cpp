#include "jobs/link/door.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace proxyd::jobs {
namespace {

// One byte, and room for one descriptor.
struct Envelope {
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = rights.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

Result<os::Fd> knock(int door_outside) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return system_error("cannot make a link to the job runner", errno);
  os::Fd ours(ends[0]);
  const os::Fd theirs(ends[1]);
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &ends[1], sizeof(int));
  if (::sendmsg(door_outside, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
    return system_error("cannot reach the job runner", errno);
  return ours;
}

Result<os::Fd> let_in(int door_inside) {
  Envelope envelope;
  if (::recvmsg(door_inside, &envelope.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) < 0)
    return system_error("no link is waiting", errno);
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof(int)))
    return os::Fd();
  int link = -1;
  std::memcpy(&link, CMSG_DATA(header), sizeof link);
  return os::Fd(link);
}

}  // namespace proxyd::jobs
