#pragma once

#include <memory>

#include "core/base/units.h"
#include "services/redis/interrupt.h"

namespace proxyd::redis {

struct Options {
  // Bounds each connect, handshake and wait for progress.
  Duration timeout = std::chrono::seconds(5);
  std::shared_ptr<Interrupt> interrupt = nullptr;
  // A larger reply ends the connection.
  ByteSize max_reply{128 * kMiB};
};

}  // namespace proxyd::redis
