#include "services/spool/spool_file.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <cerrno>

#include "core/base/text.h"
#include "core/os/random.h"
#include "services/spool/disk_claim.h"

namespace proxyd::spool {
namespace {

os::Fd open_unlinked(int folder) {
  constexpr mode_t kPrivate = 0600;
  os::Fd file(openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, kPrivate));
  if (file || errno != EOPNOTSUPP) return file;
  const std::string name = concat("body-", os::random_number());
  file.reset(openat(folder, name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kPrivate));
  if (file) unlinkat(folder, name.c_str(), 0);
  return file;
}

void skip_written(std::span<iovec>& vectors, size_t count) {
  for (; !vectors.empty() && count >= vectors.front().iov_len; vectors = vectors.subspan(1)) {
    count -= vectors.front().iov_len;
  }
  if (vectors.empty()) return;
  vectors.front() = {static_cast<char*>(vectors.front().iov_base) + count, vectors.front().iov_len - count};
}

}  // namespace

int SpoolFile::write(const os::SharedFd& folder, uint64_t offset, const std::vector<Slice>& pieces) {
  if (!fd_ && !folder) return kNoFolder;
  if (!fd_) fd_ = open_unlinked(folder->get());
  if (!fd_) return errno;
  std::vector<iovec> vectors;
  vectors.reserve(pieces.size());
  for (const Slice& piece : pieces) vectors.push_back({const_cast<char*>(piece.view().data()), piece.size()});
  for (std::span<iovec> rest = vectors; !rest.empty();) {
    const ssize_t count =
        pwritev(fd_.get(), rest.data(), static_cast<int>(rest.size()), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : ENOSPC;
    offset += count;
    skip_written(rest, count);
  }
  return 0;
}

int SpoolFile::read(uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(fd_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : EIO;
    offset += count;
    into = into.subspan(count);
  }
  return 0;
}

int SpoolFile::punch_hole(uint64_t offset, uint64_t size) {
  const int result = fallocate(fd_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                               static_cast<off_t>(offset), static_cast<off_t>(size));
  return result == 0 ? 0 : errno;
}

}  // namespace proxyd::spool
