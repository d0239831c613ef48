#include "services/cache/file_io.h"

#include <cerrno>

namespace proxyd::cache {

os::Fd open_in(int folder, const std::string& name, int flags) {
  return os::Fd(
      ::openat(folder, name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR));
}

int read_at(int file, uint64_t offset, std::span<char> into) {
  while (!into.empty()) {
    const ssize_t count = ::pread(file, into.data(), into.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : kDamaged;
    into = into.subspan(count);
    offset += count;
  }
  return 0;
}

int write_at(int file, uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count <= 0) return count < 0 ? errno : ENOSPC;
    bytes.remove_prefix(count);
    offset += count;
  }
  return 0;
}

}  // namespace proxyd::cache
