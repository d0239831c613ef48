#pragma once

#include <fcntl.h>

#include <memory>

#include "os/fd.h"

namespace proxyd::os {

// A descriptor with several owners in one process, such as messages that wait to be sent.
using SharedFd = std::shared_ptr<Fd>;

inline SharedFd share(Fd fd) { return std::make_shared<Fd>(std::move(fd)); }

// Empty, with errno set, on failure.
inline Fd duplicate(int fd) { return Fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

}  // namespace proxyd::os
