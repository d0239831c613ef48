#include "config/file.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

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

// yaml-cpp reads UTF-16 too, but never exposes the decoded text. The loader needs that text to show the line
// of a mistake, to mask passwords and to find a quote that is never closed. The first two bytes give the
// encoding, by section 5.2 of the YAML specification.
std::string to_utf8(std::string bytes) {
  const bool is_little_endian = bytes.starts_with("\xFF\xFE") || bytes.find('\0') == 1;
  if (!is_little_endian && !bytes.starts_with("\xFE\xFF") && !bytes.starts_with('\0')) return bytes;
  iconv_t converter = ::iconv_open("UTF-8", is_little_endian ? "UTF-16LE" : "UTF-16BE");
  if (reinterpret_cast<intptr_t>(converter) == -1) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  // Damaged input ends the text with a NUL, which precheck() reports with its line.
  text.resize(text.size() - out_left + (in_left > 0 ? 1 : 0));
  return text;
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::string_view name) {
  if (name.empty()) name = path;
  const auto failure = [&](int code) { return system_error(concat("cannot read ", name), code); };
  // Checks the type before opening, since opening a device can have side effects. O_NONBLOCK covers a file
  // that is swapped between the two calls.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return failure(errno);
  if (!S_ISREG(status.st_mode)) {
    return Error{concat(name, ": this is ", describe_kind(status.st_mode), ", not a regular file")};
  }
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return failure(errno);

  std::string bytes;
  bytes.reserve(std::min<size_t>(status.st_size, kMaxFileBytes));
  std::array<char, 16 * kKiB> block;
  while (bytes.size() <= kMaxFileBytes) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) break;
    if (count > 0) bytes.append(block.data(), count);
    if (count < 0 && errno != EINTR) return failure(errno);
  }
  return bytes;
}

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(std::string(bytes));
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
