#include "core/os/memory_file.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>

namespace proxyd::os {

Result<Fd> memory_file_with(std::string_view bytes) {
  auto file = memory_file_of_size(bytes.size());
  while (file && !bytes.empty()) {
    const ssize_t written = ::write(file->get(), bytes.data(), bytes.size());
    if (written < 0) return system_error("cannot write a file in memory", errno);
    bytes.remove_prefix(written);
  }
  return file;
}

Result<Fd> memory_file_of_size(size_t size) {
  Fd file(::memfd_create("proxyd-note", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW) != 0) {
    return system_error("cannot make a file in memory", errno);
  }
  return file;
}

Result<std::string> read_whole(const Fd& file) {
  std::string bytes;
  std::array<char, 16384> piece{};
  for (;;) {
    const ssize_t size = ::pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(bytes.size()));
    if (size < 0) return system_error("cannot read a file in memory", errno);
    if (size == 0) return bytes;
    bytes.append(piece.data(), size);
  }
}

}  // namespace proxyd::os
