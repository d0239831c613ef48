#include "config/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "config/tree.h"
#include "core/base/text.h"
#include "core/os/fd.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr char kDosEndOfFile = '\x1A';

std::string_view describe_kind(mode_t mode) {
  if (S_ISDIR(mode)) return "a directory";
  if (S_ISFIFO(mode)) return "a pipe";
  return S_ISSOCK(mode) ? "a socket" : "a device";
}

void append_utf8(std::string& text, uint32_t point) {
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  const unsigned following = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80U >> following) | (point >> (6 * following)));
  for (unsigned i = following; i-- > 0;) text += static_cast<char>(0x80U | ((point >> (6 * i)) & 0x3FU));
}

// `high` is the index of the more significant byte in each pair.
std::string from_utf16(std::string_view bytes, size_t high) {
  const auto unit_at = [&](size_t i) -> uint32_t {
    if (i + 1 >= bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[i + high]) * 256U + static_cast<uint8_t>(bytes[i + 1 - high]);
  };
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    uint32_t point = unit_at(i);
    if ((point & 0xFC00U) == 0xD800 && (unit_at(i + 2) & 0xFC00U) == 0xDC00) {
      i += 2;
      point = 0x10000 + ((point & 0x3FFU) << 10U) + (unit_at(i) & 0x3FFU);
    }
    append_utf8(text, point);
  }
  return text;
}

// Without a mark, UTF-16 shows in the zero half of its first character, which in a config is ASCII.
std::string to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, 1);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, 0);
  return std::string(bytes);
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::string_view name) {
  if (name.empty()) name = path;
  const auto failure = [&](int code) { return system_error(concat("cannot read ", name), code); };
  // Asked before opening, which can itself act on a device. O_NONBLOCK covers a swap in between.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return failure(errno);
  if (!S_ISREG(status.st_mode)) {
    return Error{concat(name, ": this is ", describe_kind(status.st_mode), ", not a regular file")};
  }
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return failure(errno);

  std::string bytes;
  std::string block(64 * kKiB, '\0');
  while (bytes.size() <= kMaxFileBytes) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) break;
    if (count > 0) bytes.append(block, 0, count);
    if (count < 0 && errno != EINTR) return failure(errno);
  }
  return bytes;
}

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(bytes);
  std::string_view rest = utf8;
  while (rest.starts_with(kUtf8Mark)) rest.remove_prefix(kUtf8Mark.size());
  if (rest.ends_with(kDosEndOfFile)) rest.remove_suffix(1);

  std::string text;
  text.reserve(rest.size() + 1);
  while (!rest.empty()) {
    text += take_until(rest, '\r');
    if (!rest.empty() && rest.front() != '\n') text += '\n';
  }
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

}  // namespace proxyd::config
