#pragma once

#include <memory>

#include "core/os/fd.h"

namespace proxyd::os {

// A descriptor with several owners in one process, such as messages that wait to be sent.
using SharedFd = std::shared_ptr<Fd>;

inline SharedFd share(Fd fd) { return std::make_shared<Fd>(std::move(fd)); }

}  // namespace proxyd::os
