#include "process/manager/store/files.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <ctime>

#include "core/base/text.h"
#include "core/os/folder.h"
#include "core/os/memory_file.h"
#include "services/certificates/paths.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

using certificates::kUnfinishedFile;

constexpr off_t kLargestStoredFile = 128 * kKiB;
constexpr size_t kMostAuthorities = 1000;

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

// The master holds a copy of `folder_`, so a lock on that would outlive this process.
Result<> Files::lock() {
  if (!folder_) return Error{concat("the master cannot open ", path_)};
  if (lock_) return {};
  os::Fd own(::openat(folder(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!own) return failure("open", "");
  if (::flock(own.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return failure("lock", "");
    return Error{concat("another proxyd is using ", path_), EWOULDBLOCK};
  }
  lock_ = std::move(own);
  ::unlinkat(folder(), kUnfinishedFile, 0);
  return {};
}

Result<std::optional<std::string>> Files::read(const std::string& file) const {
  const os::Fd fd(::openat(folder(), file.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!fd && (errno == ENOENT || errno == ENOTDIR)) return std::optional<std::string>();
  struct stat found {};
  if (!fd || ::fstat(fd.get(), &found) != 0) return failure("read", file);
  if (!S_ISREG(found.st_mode) || found.st_size > kLargestStoredFile) return std::optional(std::string());
  Result<std::string> bytes = os::read_whole(fd);
  if (!bytes) return Error{concat("cannot read ", full_path(file), ": ", describe_errno(bytes.error().code))};
  return std::optional(std::move(*bytes));
}

Result<> Files::write(const std::string& file, std::string_view bytes) const {
  const Result<os::Fd> parent = open_or_make_folder(os::parent_of(file));
  if (!parent) return parent.error();
  ::unlinkat(folder(), kUnfinishedFile, 0);
  const os::Fd fd(::openat(folder(), kUnfinishedFile, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd || !write_all(fd.get(), bytes) || ::fsync(fd.get()) != 0 ||
      ::renameat(folder(), kUnfinishedFile, folder(), file.c_str()) != 0 || ::fsync(parent->get()) != 0)
    return failure("write", file);
  return {};
}

Result<> Files::set_aside(const std::string& file, std::string_view why) const {
  const std::string aside = concat(file, ".damaged-", std::time(nullptr));
  if (::renameat(folder(), file.c_str(), folder(), aside.c_str()) != 0) return failure("set aside", file);
  telemetry::log(telemetry::Level::error, concat(full_path(file), " is damaged, and was set aside as ",
                                                 os::last_part_of(aside), ": ", why));
  return {};
}

std::vector<std::string> Files::list() const {
  Result<std::vector<std::string>> names = os::list_folder(folder(), kMostAuthorities);
  return names ? std::move(*names) : std::vector<std::string>();
}

std::string Files::full_path(std::string_view file) const {
  return concat(path_, file.empty() ? "" : "/", file);
}

Result<os::Fd> Files::open_or_make_folder(const std::string& inner) const {
  const auto open = [&] {
    return os::Fd(::openat(folder(), inner.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  };
  os::Fd fd = open();
  if (!fd && (errno == ENOENT || errno == ENOTDIR) && inner != ".") {
    const Result<os::Fd> parent = open_or_make_folder(os::parent_of(inner));
    if (!parent) return parent.error();
    if (struct stat other{}; ::fstatat(folder(), inner.c_str(), &other, AT_SYMLINK_NOFOLLOW) == 0) {
      if (Result<> moved = set_aside(inner, "it is not a folder"); !moved) return moved.error();
    }
    if (::mkdirat(folder(), inner.c_str(), 0700) != 0 || ::fsync(parent->get()) != 0)
      return failure("make", inner);
    fd = open();
  }
  if (!fd) return failure("open", inner);
  return fd;
}

Error Files::failure(std::string_view verb, std::string_view file) const {
  const int code = errno;
  return system_error(concat("cannot ", verb, ' ', full_path(file)), code);
}

}  // namespace proxyd::manager
