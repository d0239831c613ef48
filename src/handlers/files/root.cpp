#include "handlers/files/root.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "core/base/text.h"
#include "core/os/open_path.h"

namespace proxyd::files {
namespace {

// With O_NONBLOCK, opening a FIFO does not wait for a writer.
constexpr int kReadFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC;
constexpr int kPathOnlyFlags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
constexpr uint64_t kUnderRoot = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS;
constexpr uint64_t kCachedUnderRoot = kUnderRoot | RESOLVE_NO_XDEV | RESOLVE_CACHED;
constexpr int kMostTries = 4;

OpenResult failure(int error) {
  const bool is_missing = error == ENOTDIR || error == ENAMETOOLONG || error == ENXIO || error == ENODEV;
  return {.error = is_missing ? ENOENT : error};
}

// `fd` is the return value of an open call. A symbolic link is reported as ELOOP.
OpenResult classify(int fd) {
  if (fd < 0) return failure(errno);
  OpenResult opened{.fd = os::Fd(fd)};
  if (fstat(fd, &opened.status) != 0) return failure(errno);
  if (opened.is_file() || opened.is_folder()) return opened;
  return S_ISLNK(opened.status.st_mode) ? failure(ELOOP)
                                        : OpenResult{.error = ENOENT, .reason = NotFoundReason::special_file};
}

// Every failure but a missing name is left for a method that may block to explain.
OpenResult certain_or_would_block(OpenResult opened) {
  if (opened.error != 0 && opened.error != ENOENT) opened.error = EWOULDBLOCK;
  return opened;
}

// The folder may be on any file system, so fstat() might ask a server.
OpenResult open_cached_folder(const std::string& path, uint64_t resolve) {
  OpenResult opened{
      .fd = os::Fd(os::open_path(AT_FDCWD, path.c_str(), kFolderFlags, RESOLVE_CACHED | resolve))};
  struct statx status {};
  if (!opened.fd || statx(opened.fd.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
    return certain_or_would_block(failure(errno));
  opened.status.st_mode = status.stx_mode;
  opened.status.st_dev = makedev(status.stx_dev_major, status.stx_dev_minor);
  return opened;
}

// The kernel answers from memory, and for the very folder that is open.
std::string path_of(const os::Fd& folder) {
  std::array<char, PATH_MAX> text;
  const ssize_t size = readlink(concat("/proc/self/fd/", folder.get()).c_str(), text.data(), text.size());
  return size > 1 ? std::string(text.data(), static_cast<size_t>(size)) : std::string();
}

}  // namespace

Root::Root(const std::string& path, Method method, std::span<const std::string> links_to, Access access)
    : path_(path), method_(method), access_(access), links_to_(links_to) {
  // Most roots have no link in their path, and this saves them a system call.
  if (method == Method::cached && access == Access::locate) {
    folder_ = open_cached_folder(path, RESOLVE_NO_SYMLINKS);
    if (folder_.error != EWOULDBLOCK) return;
  }
  folder_ =
      method == Method::cached ? open_cached_folder(path, 0) : classify(::open(path.c_str(), kFolderFlags));
  if (access == Access::locate && folder_.error == 0) real_path_ = path_of(folder_.fd);
}

OpenResult Root::open(const std::string& path) const {
  OpenResult opened = open_without_links(path);
  if (opened.error == ELOOP) opened = open_through_links(path);
  if (opened.error == ELOOP) opened.error = ENOENT;
  return opened;
}

bool Root::is_forbidden() const {
  return folder_.error == EACCES || (folder_.error == 0 && faccessat(folder_.fd.get(), ".", X_OK, 0) != 0);
}

int Root::probe(const std::string& path) const {
  if (method_ == Method::cached) {
    const os::Fd found(os::open_path(folder_.fd.get(), path.c_str(), kPathOnlyFlags, kCachedUnderRoot));
    return found ? 0 : certain_or_would_block(failure(errno)).error;
  }
  struct stat status {};
  return fstatat(folder_.fd.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
}

int Root::file_flags() const { return access_ == Access::read ? kReadFlags : kPathOnlyFlags; }

OpenResult Root::open_without_links(const std::string& path) const {
  if (folder_.error != 0) return {.error = folder_.error, .reason = NotFoundReason::no_root};
  if (path.empty()) return {.status = folder_.status};
  if (method_ == Method::walk) return open_by_walking(path);
  if (method_ == Method::cached)
    return certain_or_would_block(
        classify(os::open_path(folder_.fd.get(), path.c_str(), file_flags(), kCachedUnderRoot)));
  OpenResult opened = classify(os::open_path(folder_.fd.get(), path.c_str(), file_flags(), kUnderRoot));
  if (opened.error == 0 || opened.error == ENOENT || opened.error == ELOOP) return opened;
  // A seccomp filter may refuse openat2 with any error. The walk can also enter a folder that is not
  // readable.
  return open_by_walking(path);
}

OpenResult Root::open_by_walking(std::string_view path) const {
  OpenResult parent;
  for (;;) {
    const int folder = parent.fd ? parent.fd.get() : folder_.fd.get();
    const std::string name(take_until(path, '/'));
    if (name.empty() && !path.empty()) continue;
    OpenResult opened = classify(openat(folder, name.c_str(), kPathOnlyFlags));
    if (path.empty() && opened.is_file()) return classify(openat(folder, name.c_str(), file_flags()));
    if (path.empty() || opened.error != 0) return opened;
    parent = std::move(opened);
  }
}

// follow_links() only produces another path to try. That path is opened without following links, so an
// attacker who swaps a link between the two steps cannot escape the root.
OpenResult Root::open_through_links(const std::string& path) const {
  ResolvedPath resolved = follow_links(path_, links_to_, path);
  for (int tries = 1;; ++tries) {
    OpenResult opened = open_resolved(resolved);
    if (opened.error != ENOENT || tries == kMostTries) return opened;
    // A deploy may have switched a link and removed its old target between two calls, so resolve it again.
    ResolvedPath again = follow_links(path_, links_to_, path);
    if (again == resolved) return opened;
    resolved = std::move(again);
  }
}

OpenResult Root::open_resolved(const ResolvedPath& resolved) const {
  OpenResult opened;
  if (resolved.error != 0) {
    opened = failure(resolved.error);
    opened.reason = resolved.reason;
  } else if (resolved.folder == &path_) {
    opened = open_without_links(resolved.path);
  } else {
    opened = Root(*resolved.folder, method_, {}, access_).open_without_links(resolved.path);
  }
  opened.target = resolved.path;
  return opened;
}

}  // namespace proxyd::files
