#include "core/os/folder.h"

#include <dirent.h>
#include <fcntl.h>

#include <cerrno>

#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::os {
namespace {

std::string_view without_final_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

std::string parent_of(std::string_view path) {
  const size_t slash = without_final_slashes(path).rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string last_part_of(std::string_view path) {
  path = without_final_slashes(path);
  return path == "/" ? "." : std::string(path.substr(path.rfind('/') + 1));
}

Result<std::vector<std::string>> list_folder(int folder, size_t most) {
  Fd cursor(::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Owned<DIR, ::closedir> listing(cursor ? ::fdopendir(cursor.get()) : nullptr);
  if (!listing) return Error{describe_errno(errno), errno};
  static_cast<void>(cursor.release());
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(listing.get())) {  // NOLINT(concurrency-mt-unsafe): it is not shared
    const std::string_view name = static_cast<const char*>(entry->d_name);
    if (name != "." && name != "..") names.emplace_back(name);
    if (names.size() > most) return Error{concat("it has more than ", most, " files")};
  }
  return names;
}

Result<Folder> Folder::open(std::string_view path, Missing missing,
                            const std::optional<Account>& distrusted) {
  const char* start = path.starts_with('/') ? "/" : "./";
  Fd fd(::open(start, O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return system_error("cannot open a folder", errno);
  Result<Folder> folder = Folder(std::move(fd), start, distrusted);
  while (folder && !path.empty()) {
    const std::string name(take_until(path, '/'));
    if (name.empty()) continue;
    if (missing == Missing::make) {
      if (auto made = folder->make_folder(name, ::geteuid() == 0 ? 0755 : 0700); !made) return made.error();
    }
    folder = folder->enter(name);
  }
  return folder;
}

Result<Folder> Folder::enter(const std::string& name) const {
  auto fd = open_entry(name, O_PATH | O_DIRECTORY);
  if (!fd) return fd.error();
  return Folder(std::move(*fd), concat(path_, name, '/'), distrusted_);
}

Result<Fd> Folder::open_entry(const std::string& name, int flags, mode_t mode) const {
  const bool no_follow = could_be_planted(name);
  Fd fd(::openat(fd_.get(), name.c_str(), flags | O_CLOEXEC | (no_follow ? O_NOFOLLOW : 0), mode));
  if (fd) return fd;
  const int code = errno;
  if (!no_follow || !is_link(name)) return failure("open", name, code);
  return Error{concat(path_, name, " is a symbolic link in a folder that the workers' user can write"), code};
}

Result<bool> Folder::make_folder(const std::string& name, mode_t mode) const {
  if (::mkdirat(fd_.get(), name.c_str(), mode) == 0) return true;
  if (errno == EEXIST) return false;
  return failure("make", name, errno);
}

Result<> Folder::give_folder(const std::string& name, const Account& owner) const {
  const Fd fd(::openat(fd_.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!fd || ::fchown(fd.get(), owner.uid, owner.gid) != 0)
    return failure("change the owner of", name, errno);
  return {};
}

bool Folder::could_be_planted(const std::string& name) const {
  if (!distrusted_ || distrusted_->uid == 0) return false;
  struct stat folder {};
  if (::fstat(fd_.get(), &folder) != 0 || folder.st_uid == distrusted_->uid) return true;
  if (!distrusted_->can_write_in(folder)) return false;
  // In a sticky folder such as /tmp, only root can replace what root owns.
  struct stat entry {};
  return (folder.st_mode & S_ISVTX) == 0 ||
         ::fstatat(fd_.get(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) != 0 || entry.st_uid != 0;
}

bool Folder::is_link(const std::string& name) const {
  struct stat entry {};
  return ::fstatat(fd_.get(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(entry.st_mode);
}

Error Folder::failure(std::string_view verb, const std::string& name, int code) const {
  return system_error(concat("cannot ", verb, ' ', path_, name), code);
}

}  // namespace proxyd::os
