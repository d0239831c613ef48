#include "core/ipc/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace proxyd::ipc {
namespace {

// Returns 0 or an errno. RLIMIT_FSIZE is meant for files on disk, but the kernel also applies it to a memfd,
// so the limit is lifted for this call if possible.
int set_size(int file) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  const bool lifted = limit.rlim_cur < kSegmentSize && setrlimit(RLIMIT_FSIZE, &unlimited) == 0;
  const size_t size = lifted ? kSegmentSize : std::clamp<size_t>(limit.rlim_cur, kMappedSize, kSegmentSize);
  const int error = ftruncate(file, static_cast<off_t>(size)) == 0 ? 0 : errno;
  if (lifted) setrlimit(RLIMIT_FSIZE, &limit);
  return error;
}

}  // namespace

Result<Segment> Segment::create() {
  os::Fd file(memfd_create("proxyd", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return system_error("cannot make shared memory", errno);
  if (const int error = set_size(file.get()); error != 0)
    return system_error("cannot size shared memory", error);
  // Without the seals, a worker could shrink the file and crash the master.
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_error("cannot seal shared memory", errno);
  }
  return attach(std::move(file));
}

Result<Segment> Segment::attach(os::Fd file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return system_error("cannot measure shared memory", errno);
  Result<Window> mapped = Window::map(file.get(), {0, kMappedSize});
  if (!mapped) return mapped.error();
  fcntl(file.get(), F_SETFD, FD_CLOEXEC);
  return Segment(std::move(file), static_cast<size_t>(status.st_size), std::move(*mapped));
}

Result<Window> Segment::map(Region region) const {
  if (region.offset + region.size > size_)
    return Error{"the limit on the size of files leaves too little shared memory", EFBIG};
  return Window::map(fd(), region);
}

Result<> Segment::erase(Region region) const {
  if (fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(region.offset),
                static_cast<off_t>(region.size)) != 0) {
    return system_error("cannot clear shared memory", errno);
  }
  return {};
}

}  // namespace proxyd::ipc
