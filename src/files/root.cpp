#include "files/root.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/text.h"

namespace proxyd::files {
namespace {

// With O_NONBLOCK, opening a FIFO does not wait for a writer.
constexpr int kToRead = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC;
constexpr int kToLook = O_PATH | O_NOFOLLOW | O_CLOEXEC;

Entry failure(int error) {
  const bool missing = error == ENOTDIR || error == ENAMETOOLONG || error == ENXIO || error == ENODEV;
  return {.error = missing ? ENOENT : error};
}

// Takes the result of an open. ELOOP stands for a link.
Entry examine(int fd) {
  if (fd < 0) return failure(errno);
  Entry entry{.fd = os::Fd(fd)};
  if (fstat(fd, &entry.status) != 0) return failure(errno);
  if (entry.is_file() || entry.is_folder()) return entry;
  return failure(S_ISLNK(entry.status.st_mode) ? ELOOP : ENOENT);
}

// With a slash at its end. Empty on failure.
std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> text{};
  if (realpath(path.c_str(), text.data()) == nullptr) return {};
  const std::string_view real = text.data();
  return concat(real, real.ends_with('/') ? "" : "/");
}

}  // namespace

bool is_servable(std::string_view path) {
  if (path.size() >= PATH_MAX || path.find_first_of(std::string_view("\\\0", 2)) != std::string_view::npos)
    return false;
  while (!path.empty()) {
    const std::string_view name = take_until(path, '/');
    if (name.size() > NAME_MAX || (name.starts_with('.') && name != ".well-known")) return false;
  }
  return true;
}

Root::Root(const std::string& path, Method method)
    : path_(path),
      method_(method),
      folder_(examine(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))) {}

Entry Root::open(const std::string& path) const {
  if (folder_.error != 0) return failure(folder_.error);
  if (path.empty()) return {.status = folder_.status};
  Entry entry = open_without_links(path);
  if (entry.error == ELOOP) entry = open_through_links(path);
  if (entry.error == ELOOP) entry.error = ENOENT;
  return entry;
}

bool Root::is_closed() const {
  return folder_.error == EACCES || (folder_.error == 0 && faccessat(folder_.fd.get(), ".", X_OK, 0) != 0);
}

bool Root::has(const std::string& path) const {
  struct stat status {};
  return fstatat(folder_.fd.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

Entry Root::open_without_links(const std::string& path) const {
  if (method_ == Method::by_steps) return open_by_steps(path);
  open_how how{.flags = kToRead, .mode = 0, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  Entry entry =
      examine(static_cast<int>(syscall(SYS_openat2, folder_.fd.get(), path.c_str(), &how, sizeof how)));
  if (entry.error == 0 || entry.error == ENOENT || entry.error == ELOOP) return entry;
  // A filter may refuse the call with any error, and a folder that cannot be listed may still be entered.
  return open_by_steps(path);
}

Entry Root::open_by_steps(std::string_view path) const {
  Entry parent;
  for (;;) {
    const int folder = parent.fd ? parent.fd.get() : folder_.fd.get();
    const std::string name(take_until(path, '/'));
    if (name.empty() && !path.empty()) continue;
    Entry entry = examine(openat(folder, name.c_str(), kToLook));
    if (path.empty() && entry.is_file()) return examine(openat(folder, name.c_str(), kToRead));
    if (path.empty() || entry.error != 0) return entry;
    parent = std::move(entry);
  }
}

// Resolving only yields another name to try. That is opened without links, so changing one meanwhile gains
// nothing.
Entry Root::open_through_links(const std::string& path) const {
  const std::string root = real_path(path_);
  if (root.empty()) return failure(ENOENT);
  std::string target = real_path(root + path);
  if (!target.starts_with(root)) return failure(ENOENT);
  target.erase(0, root.size());
  if (target.empty()) return {.status = folder_.status};
  target.pop_back();
  return is_servable(target) ? open_without_links(target) : failure(ENOENT);
}

}  // namespace proxyd::files
