#include "handlers/files/root.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cerrno>

#include "core/base/text.h"

namespace proxyd::files {
namespace {

// With O_NONBLOCK, opening a FIFO does not wait for a writer.
constexpr int kToRead = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC;
constexpr int kToLook = O_PATH | O_NOFOLLOW | O_CLOEXEC;
constexpr int kMostTries = 4;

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
  return S_ISLNK(entry.status.st_mode) ? failure(ELOOP) : Entry{.error = ENOENT, .miss = Miss::special_file};
}

}  // namespace

Root::Root(const std::string& path, Method method, std::span<const std::string> links_to)
    : path_(path),
      method_(method),
      links_to_(links_to),
      folder_(examine(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))) {}

Entry Root::open(const std::string& path) const {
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
  if (folder_.error != 0) return {.error = folder_.error, .miss = Miss::no_root};
  if (path.empty()) return {.status = folder_.status};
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
  Destination destination = follow_links(path_, links_to_, path);
  for (int tries = 1;; ++tries) {
    Entry entry = open_at(destination);
    if (entry.error != ENOENT || tries == kMostTries) return entry;
    // An update may have switched a link, and removed what it led to, between any two calls.
    Destination again = follow_links(path_, links_to_, path);
    if (again == destination) return entry;
    destination = std::move(again);
  }
}

Entry Root::open_at(const Destination& destination) const {
  Entry entry;
  if (destination.error != 0) {
    entry = failure(destination.error);
    entry.miss = destination.miss;
  } else if (destination.folder == &path_) {
    entry = open_without_links(destination.path);
  } else {
    entry = Root(*destination.folder, method_).open_without_links(destination.path);
  }
  entry.target = destination.path;
  return entry;
}

}  // namespace proxyd::files
