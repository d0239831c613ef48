#include "handlers/files/open_file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include <cerrno>

namespace proxyd::files {
namespace {

// The kernel evicts what was read longest ago, so a page lasts this long unless the machine is thrashing.
constexpr Duration kSurelyResidentFor = std::chrono::seconds(1);
// For the same reason, a range's first page goes before the rest of it.
constexpr Duration kResidentWithFirstPageFor = std::chrono::seconds(10);

}  // namespace

// On a local file system, close() blocks only if it frees the space of an unlinked file.
OpenFile::~OpenFile() {
  if (!found_.opened.fd) return;
  struct stat status {};
  if (found_.is_local && fstat(fd(), &status) == 0 && status.st_nlink > 0) return;
  if (const auto closer = closer_.lock()) closer->close_later(std::move(found_.opened.fd));
}

bool OpenFile::is_resident(http::ByteRange range, const ResidentRanges& resident, Instant now) {
  const auto was_read_within = [&](Duration time) {
    return found_.is_local && resident.has_read_since(now - time, found_.opened.status, range);
  };
  if (!was_read_within(kResidentWithFirstPageFor)) return false;
  char first = 0;
  return read_without_waiting(range.offset, {&first, 1}) > 0 ||
         (!supports_nowait_ && was_read_within(kSurelyResidentFor));
}

Slice OpenFile::read_cached(http::ByteRange range, const ResidentRanges& resident, Instant now) {
  Slice bytes = Slice::with_room(range.length);
  ssize_t count = read_without_waiting(range.offset, bytes.spare().first(range.length));
  range = ResidentRanges::first_window_of(range);
  if (!supports_nowait_ && is_resident(range, resident, now))
    count = pread(fd(), bytes.spare().data(), range.length, static_cast<off_t>(range.offset));
  if (count <= 0) return {};
  bytes.grow(count);
  return bytes;
}

ssize_t OpenFile::read_without_waiting(uint64_t offset, std::span<char> into) {
  if (!supports_nowait_) return 0;
  const iovec vector{into.data(), into.size()};
  const ssize_t count = preadv2(fd(), &vector, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  if (count < 0 && errno != EAGAIN) supports_nowait_ = false;
  return count;
}

void OpenFile::read_whole_if_cached(ResidentRanges& resident, Instant now) {
  Slice bytes = read_cached({0, size()}, resident, now);
  if (bytes.size() != size()) return;
  content_ = std::move(bytes);
  note_whole_read(resident, now);
}

void OpenFile::take_preloaded(ResidentRanges& resident, Instant now) {
  if (preloaded_.empty() || found_.opened.error != 0) return;
  content_ = Slice::copy_of(std::exchange(preloaded_, {}));
  note_whole_read(resident, now);
}

void OpenFile::note_whole_read(ResidentRanges& resident, Instant now) const {
  resident.add(found_.opened.status, {0, size()}, now);
}

void OpenFile::preload(size_t most) {
  if (!found_.opened.is_file() || size() > most) return;
  preloaded_.resize(size());
  found_.opened.error = read(0, preloaded_);
  found_.opened.fd.reset();
}

int OpenFile::read(uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(fd(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : ENODATA;
    offset += count;
    into = into.subspan(count);
  }
  return 0;
}

// Unlike readahead(), this returns only once the disk has delivered every page.
bool OpenFile::prefetch(http::ByteRange range) const {
  const os::Fd sink(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  auto position = static_cast<off_t>(range.offset);
  return sink && sendfile(sink.get(), fd(), &position, range.length) == static_cast<ssize_t>(range.length);
}

}  // namespace proxyd::files
