#pragma once

#include <sys/types.h>

#include <vector>

#include "core/base/units.h"

namespace proxyd::files {

// Whether the file system can open, examine and close a cached file without asking anyone. NFS and FUSE, for
// example, cannot. This call blocks.
bool is_on_local_file_system(int fd);

// The devices that the disk pool has lately found to hold a local file system. They are forgotten soon, since
// a device's number is reused once it is unmounted.
class LocalDevices {
 public:
  void add(dev_t device, Instant now);
  bool contains(dev_t device, Instant now) const;
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    dev_t device;
    Instant expiry;
  };

  std::vector<Entry> entries_;  // oldest first
};

}  // namespace proxyd::files
