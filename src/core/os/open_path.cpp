#include "core/os/open_path.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace proxyd::os {

int open_path(int folder, const char* path, int flags, uint64_t resolve) {
  open_how how{.flags = static_cast<uint64_t>(flags), .mode = 0, .resolve = resolve};
  return static_cast<int>(syscall(SYS_openat2, folder, path, &how, sizeof how));
}

}  // namespace proxyd::os
