#pragma once

#include <cstdint>

namespace proxyd {

// Names whoever takes a share of a budget or a turn in a queue: a hash of a client's address. Zero stands for
// work that is done for no client.
using ClientKey = uint64_t;

}  // namespace proxyd
