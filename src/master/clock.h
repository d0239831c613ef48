#pragma once

#include "base/units.h"

namespace proxyd::master {

// Unlike a worker, the master may block on a file or a name, after which its loop's clock is behind.
// Deadlines that are set from this one are never cut short by that.
inline Instant fresh_now() { return std::chrono::steady_clock::now(); }

}  // namespace proxyd::master
