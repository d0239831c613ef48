#include "ipc/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>

namespace proxyd::ipc {
namespace {

// A limit on the size of files is meant for disks, but the kernel holds this one to it too. 0 or an errno.
int set_size(int file) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  const bool lifted = limit.rlim_cur < kSegmentSize && setrlimit(RLIMIT_FSIZE, &unlimited) == 0;
  const int error = ftruncate(file, kSegmentSize) == 0 ? 0 : errno;
  if (lifted) setrlimit(RLIMIT_FSIZE, &limit);
  return error;
}

}  // namespace

Result<Segment> Segment::create() {
  os::Fd file(memfd_create("proxyd", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return system_error("cannot make shared memory", errno);
  if (const int error = set_size(file.get()); error != 0)
    return system_error("cannot size shared memory", error);
  // Otherwise a worker could shrink it, and so crash the master.
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_error("cannot seal shared memory", errno);
  }
  return attach(std::move(file));
}

Result<Segment> Segment::attach(os::Fd file) {
  void* base = mmap(nullptr, kSegmentSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file.get(), 0);
  if (base == MAP_FAILED) return system_error("cannot map shared memory", errno);
  // A core dump would touch every page.
  madvise(base, kSegmentSize, MADV_DONTDUMP);
  fcntl(file.get(), F_SETFD, FD_CLOEXEC);
  return Segment(std::move(file), static_cast<std::byte*>(base));
}

Segment::~Segment() {
  if (base_ != nullptr) munmap(base_, kSegmentSize);
}

}  // namespace proxyd::ipc
