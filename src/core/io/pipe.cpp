#include "core/io/pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/base/check.h"

namespace proxyd::io {
namespace {

// The kernel turns this into a number of buffers, one per page, and a buffer may hold as little as one
// packet.
constexpr int kCapacity = 4 * kBulkSize;

ssize_t move_pages(int from, int to, size_t most, loff_t* offset = nullptr) {
  const ssize_t count = ::splice(from, offset, to, nullptr, most, SPLICE_F_NONBLOCK);
  if (count >= 0) return count;
  return errno == EINVAL || errno == ENOSYS || errno == EPERM ? 0 : -errno;
}

}  // namespace

std::optional<Pipe> Pipe::open() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return {};
  ::fcntl(ends[0], F_SETPIPE_SZ, kCapacity);  // on failure, the smaller pipe only needs more calls
  return Pipe(os::Fd(ends[0]), os::Fd(ends[1]));
}

ssize_t Pipe::fill_from(int socket, size_t most) { return move_pages(socket, write_end_.get(), most); }

ssize_t Pipe::fill_from(int file, uint64_t offset, size_t most) {
  auto position = static_cast<loff_t>(offset);
  return move_pages(file, write_end_.get(), most, &position);
}

ssize_t Pipe::drain_to(int socket, size_t most) { return move_pages(read_end_.get(), socket, most); }

Slice Pipe::take(size_t count) {
  if (count == 0) return {};
  Slice bytes = Slice::with_room(count);
  // Bytes left behind would reach another client.
  PROXYD_CHECK(::read(read_end_.get(), bytes.spare().data(), count) == static_cast<ssize_t>(count));
  bytes.grow(count);
  return bytes;
}

}  // namespace proxyd::io
