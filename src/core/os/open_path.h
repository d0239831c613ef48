#pragma once

#include <linux/openat2.h>

#include <cstdint>

namespace proxyd::os {

// Calls openat2(), for which glibc has no function. `resolve` holds RESOLVE_ flags. Returns a descriptor, or
// -1 with errno set.
int open_path(int folder, const char* path, int flags, uint64_t resolve);

}  // namespace proxyd::os
