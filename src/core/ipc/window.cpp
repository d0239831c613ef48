#include <sys/mman.h>

#include <cerrno>

#include "core/ipc/segment.h"

namespace proxyd::ipc {

Result<Window> Window::map(int file, Region region) {
  void* base = mmap(nullptr, region.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file,
                    static_cast<off_t>(region.offset));
  if (base == MAP_FAILED) return system_error("cannot map shared memory", errno);
  // A core dump would touch every page of the sparse file, and huge pages would make it far less sparse.
  madvise(base, region.size, MADV_DONTDUMP);
  madvise(base, region.size, MADV_NOHUGEPAGE);
  return Window(static_cast<std::byte*>(base), region.size);
}

Window::~Window() {
  if (base_ != nullptr) munmap(base_, size_);
}

}  // namespace proxyd::ipc
