#include "handlers/files/local_devices.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace proxyd::files {
namespace {

constexpr uint32_t kZfsMagic = 0x2fc12fc1;
constexpr uint32_t kBcachefsMagic = 0xca451a4e;
constexpr auto kLocalFileSystems = std::to_array<uint32_t>(
    {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, kZfsMagic, kBcachefsMagic,
     TMPFS_MAGIC, RAMFS_MAGIC, OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, EROFS_SUPER_MAGIC_V1});

constexpr Duration kDeviceLife = std::chrono::seconds(10);
constexpr size_t kMostDevices = 64;

}  // namespace

bool is_on_local_file_system(int fd) {
  struct statfs status {};
  return fstatfs(fd, &status) == 0 &&
         std::ranges::find(kLocalFileSystems, static_cast<uint32_t>(status.f_type)) !=
             kLocalFileSystems.end();
}

void LocalDevices::add(dev_t device, Instant now) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.device == device || entry.expiry <= now; });
  if (entries_.size() == kMostDevices) entries_.erase(entries_.begin());
  entries_.push_back({device, now + kDeviceLife});
}

bool LocalDevices::contains(dev_t device, Instant now) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.device == device && now < entry.expiry; });
}

}  // namespace proxyd::files
