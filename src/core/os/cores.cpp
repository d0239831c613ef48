#include "core/os/cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/base/text.h"
#include "core/base/units.h"

namespace proxyd::os {
namespace {

std::string first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

// An unlimited quota is written as "max" or "-1", neither of which parses.
uint32_t cores_for(std::string_view quota_text, std::string_view period_text) {
  const auto quota = parse_decimal(quota_text);
  const auto period = parse_decimal(period_text);
  if (!quota || !period || *period == 0) return kUnlimited;
  return static_cast<uint32_t>(std::clamp<uint64_t>((*quota + *period - 1) / *period, 1, kUnlimited));
}

uint32_t quota_v1(const std::string& folder) {
  return cores_for(first_line(folder + "/cpu.cfs_quota_us"), first_line(folder + "/cpu.cfs_period_us"));
}

uint32_t quota_v2(const std::string& folder) {
  const std::string line = first_line(folder + "/cpu.max");
  std::string_view period = line;
  const std::string_view quota = take_until(period, ' ');
  return cores_for(quota, period);
}

// Checks every ancestor up to the mount point. In a container, the mount point is the container's own cgroup.
uint32_t tightest_above(const std::string& mount, std::string_view group,
                        uint32_t (*quota_of)(const std::string&)) {
  uint32_t tightest = quota_of(mount);
  for (; group.starts_with('/'); group = group.substr(0, group.rfind('/'))) {
    tightest = std::min(tightest, quota_of(concat(mount, group)));
  }
  return tightest;
}

// `line` is ID:CONTROLLERS:GROUP.
uint32_t quota_for(std::string_view line, const std::string& mounts) {
  take_until(line, ':');
  const std::string_view controllers = take_until(line, ':');
  if (controllers.empty()) return tightest_above(mounts, line, quota_v2);
  if (concat(',', controllers, ',').find(",cpu,") == std::string::npos) return kUnlimited;
  return std::min(tightest_above(concat(mounts, '/', controllers), line, quota_v1),
                  tightest_above(mounts + "/cpu", line, quota_v1));
}

uint32_t cores_by_affinity() {
  std::array<cpu_set_t, 8> sets{};  // one cpu_set_t holds only 1024 cores
  if (::sched_getaffinity(0, sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

}  // namespace

std::optional<uint32_t> cgroup_core_quota(const std::string& root) {
  std::ifstream groups(root + "/proc/self/cgroup");
  uint32_t tightest = kUnlimited;
  for (std::string line; std::getline(groups, line);) {
    tightest = std::min(tightest, quota_for(line, root + "/sys/fs/cgroup"));
  }
  if (tightest == kUnlimited) return std::nullopt;
  return tightest;
}

uint32_t usable_cores() { return std::min(cores_by_affinity(), cgroup_core_quota().value_or(kUnlimited)); }

}  // namespace proxyd::os
