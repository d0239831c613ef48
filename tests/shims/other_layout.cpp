// Replaces two files of proxyd, to make a build whose shared memory no other build could use: every region
// but the backends' lies at the far end of the segment.
#include <sys/mman.h>

#include <cerrno>

#include "core/ipc/segment.h"
#include "process/master/layout_id.h"

namespace proxyd {

uint64_t master::layout_id() { return 1; }

Result<ipc::Window> ipc::Window::map(int file, Region region) {
  const size_t offset = region.offset == 0 ? kSegmentSize - region.size : region.offset;
  void* base = mmap(nullptr, region.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file,
                    static_cast<off_t>(offset));
  if (base == MAP_FAILED) return system_error("cannot map shared memory", errno);
  madvise(base, region.size, MADV_DONTDUMP);
  return Window(static_cast<std::byte*>(base), region.size);
}

ipc::Window::~Window() {
  if (base_ != nullptr) munmap(base_, size_);
}

}  // namespace proxyd
