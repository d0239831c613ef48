#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/os/fd.h"

// Pairs of Unix sockets, and the descriptors that they carry between processes. Nothing here blocks.
namespace proxyd::os {

// The kernel's limit for one call.
inline constexpr size_t kMostDescriptorsAtOnce = 253;

struct SocketPair {
  // `type` is SOCK_STREAM or SOCK_DGRAM. An error's message starts with `failure`.
  static Result<SocketPair> make(int type, std::string_view failure);

  Fd first;
  Fd second;
};

// Sends copies of the descriptors, attached to one zero byte. The result and errno are as for send().
ssize_t send_descriptors(int socket, std::span<const int> descriptors);

struct Received {
  ssize_t size = 0;  // as from recv(), with errno
  std::vector<Fd> descriptors;
};

// The kernel closes any descriptors beyond `most`, and those that the process has no room for.
Received receive_with_descriptors(int socket, std::span<char> room, size_t most);

}  // namespace proxyd::os
