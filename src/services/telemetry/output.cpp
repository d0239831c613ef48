#include "services/telemetry/output.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "core/base/text.h"

namespace proxyd::telemetry {
namespace {

struct stat status_of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return status;
}

// Returns as many whole lines as one atomic pipe write holds, and at least one.
std::string_view first_atomic_chunk(std::string_view lines) {
  const size_t last = lines.rfind('\n', kLongestAtomicLine - 1);
  return lines.substr(0, (last != std::string_view::npos ? last : lines.find('\n')) + 1);
}

}  // namespace

bool is_regular_file(int fd) { return S_ISREG(status_of(fd).st_mode); }

bool wait_until_writable(int fd, int timeout_ms) {
  pollfd entry{.fd = fd, .events = POLLOUT};
  return poll(&entry, 1, timeout_ms) > 0;
}

Output::Output(os::Fd fd) : fd_(std::move(fd)) {
  const mode_t mode = status_of(fd_.get()).st_mode;
  if (S_ISREG(mode)) kind_ = Kind::file;
  if (S_ISSOCK(mode)) kind_ = Kind::socket;
}

// The pipe is reopened, since setting O_NONBLOCK on the inherited descriptor would affect every process that
// shares it.
void Output::never_block() {
  if (!fd_ || kind_ != Kind::pipe) return;
  os::Fd own(
      ::open(concat("/proc/self/fd/", fd_.get()).c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (own) fd_ = std::move(own);
}

uint64_t Output::write(std::string_view lines, const RetryPolicy& should_retry) {
  if (!fd_ || lines.empty()) return 0;
  if (mid_line_) mid_line_ = send("\n", should_retry) == 0;
  if (!mid_line_) {
    const size_t done = kind_ == Kind::file ? append(lines) : stream(lines, should_retry);
    mid_line_ = done > 0 && lines[done - 1] != '\n';
    lines.remove_prefix(done);
  }
  return std::ranges::count(lines, '\n');
}

// An append is atomic at any size, and is short only when there is no more room. A partial line is then
// truncated away, because the next writer may be another process, which would not know to end the line.
size_t Output::append(std::string_view lines) {
  const off_t before = status_of(fd_.get()).st_size;
  const ssize_t count = ::write(fd_.get(), lines.data(), lines.size());
  if (count <= 0) return 0;
  const size_t whole = lines.rfind('\n', count - 1) + 1;
  if (std::cmp_equal(whole, count) || status_of(fd_.get()).st_size != before + count) return count;
  const off_t end = before + static_cast<off_t>(whole);
  if (ftruncate(fd_.get(), end) != 0) return count;
  lseek(fd_.get(), end, SEEK_SET);  // a shell's `>` opens the file without O_APPEND
  return whole;
}

size_t Output::stream(std::string_view lines, const RetryPolicy& should_retry) {
  size_t done = 0;
  while (done < lines.size()) {
    const std::string_view run = first_atomic_chunk(lines.substr(done));
    const size_t sent = send(run, should_retry);
    done += sent;
    if (sent < run.size()) break;
  }
  return done;
}

size_t Output::send(std::string_view bytes, const RetryPolicy& should_retry) {
  const int fd = fd_.get();
  size_t done = 0;
  while (done < bytes.size()) {
    if (kind_ == Kind::pipe && !wait_until_writable(fd, 0)) {
      if (should_retry(fd)) continue;
      break;
    }
    const std::string_view rest = bytes.substr(done);
    const ssize_t count = kind_ == Kind::socket
                              ? ::send(fd, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                              : ::write(fd, rest.data(), rest.size());
    if (count > 0) {
      done += count;
    } else if (count == 0 || (errno != EINTR && !(errno == EAGAIN && should_retry(fd)))) {
      break;
    }
  }
  return done;
}

}  // namespace proxyd::telemetry
