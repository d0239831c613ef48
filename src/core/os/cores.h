#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace proxyd::os {

// How many cores this process can keep busy, given its affinity and its cgroups' quotas. At least 1.
uint32_t usable_cores();

// The lowest CPU quota of this process's cgroups and their ancestors, rounded up to whole cores. `root` is
// prepended to the paths under /proc and /sys.
std::optional<uint32_t> cgroup_core_quota(const std::string& root = "");

}  // namespace proxyd::os
