#pragma once

#include <cstdint>

namespace proxyd {

// A hash of a client's address, which identifies the client in budgets and fair queues. Zero means work that
// is done for no client.
using ClientKey = uint64_t;

}  // namespace proxyd
