#include "process/master/files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "core/base/text.h"
#include "core/os/folder.h"

namespace proxyd::master {
namespace {

using User = std::optional<os::Account>;

constexpr size_t kMostStoreFiles = 65536;
// A folder has this if it is the top of a volume.
constexpr std::string_view kLostAndFound = "lost+found";
// Logs are not world-readable, since they hold clients' addresses and queries.
constexpr mode_t kLogMode = 0640;
constexpr mode_t kUsualFileMode = 0644;

// Tightens the mode of an existing log only if it is the default 0644. Any other mode is the operator's
// choice, and a file with another owner or a second hard link may not be proxyd's to change.
void close_to_others(const os::Fd& log) {
  struct stat found {};
  if (::fstat(log.get(), &found) != 0 || found.st_uid != ::geteuid() || found.st_nlink != 1) return;
  if (found.st_mode == (S_IFREG | kUsualFileMode)) ::fchmod(log.get(), kLogMode);
}

Result<os::Fd> open_for_append(const std::string& path, const User& user) {
  const auto folder = os::Folder::open(os::parent_of(path), os::Folder::Missing::fail, user);
  if (!folder) return folder.error();
  // Without O_NONBLOCK, opening a pipe that has no reader would hang the master.
  auto file = folder->open_entry(os::last_part_of(path),
                                 O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK, kLogMode);
  if (!file) return file;
  ::fcntl(file->get(), F_SETFL, O_APPEND);
  close_to_others(*file);
  return file;
}

Result<os::Fd> open_target(const config::LogTarget& target, const User& user) {
  using Kind = config::LogTarget::Kind;
  if (target.kind == Kind::file) return open_for_append(target.path, user);
  os::Fd copy = os::duplicate(target.kind == Kind::standard_output ? STDOUT_FILENO : STDERR_FILENO);
  if (!copy) return system_error("cannot copy a descriptor", errno);
  return copy;
}

Result<os::Folder> enter_or_make(const os::Folder& parent, const std::string& name, const User& user) {
  const auto made = parent.make_folder(name, 0700);
  if (!made) return made.error();
  if (*made && user) {
    if (auto given = parent.give_folder(name, *user); !given) return given.error();
  }
  return parent.enter(name);
}

Result<os::Folder> open_state_dir(const std::string& path, const User& user) {
  const auto parent = os::Folder::open(os::parent_of(path), os::Folder::Missing::make, user);
  if (!parent) return parent.error();
  return enter_or_make(*parent, os::last_part_of(path), user);
}

// Root owns each folder during the change, so that no entry can be swapped between its check and its chown. A
// file with a second hard link could belong to anyone, so it is skipped.
Result<> chown_tree(int folder, const std::string& path, const os::Account& user, int levels_below) {
  if (::fchown(folder, 0, 0) != 0 || ::fchmod(folder, 0700) != 0)
    return system_error(concat("cannot take the ", path, " folder from its owner"), errno);
  const Result<std::vector<std::string>> names = os::list_folder(folder, kMostStoreFiles);
  if (!names) return Error{concat("cannot list the ", path, " folder: ", names.error().message)};
  for (const std::string& name : *names) {
    struct stat file {};
    if (name == kLostAndFound || ::fstatat(folder, name.c_str(), &file, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (S_ISDIR(file.st_mode) && levels_below > 0) {
      const os::Fd inner(::openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (auto given = chown_tree(inner.get(), concat(path, '/', name), user, levels_below - 1); !given)
        return given;
    } else if (S_ISREG(file.st_mode) && file.st_nlink == 1 &&
               ::fchownat(folder, name.c_str(), user.uid, user.gid, AT_SYMLINK_NOFOLLOW) != 0) {
      return system_error(concat("cannot give ", path, '/', name, " to ", user.name), errno);
    }
  }
  if (::fchown(folder, user.uid, user.gid) != 0)
    return system_error(concat("cannot give the ", path, " folder to ", user.name), errno);
  return {};
}

std::optional<uid_t> owner_of(int folder, const char* name) {
  struct stat found {};
  return ::fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 ? std::optional(found.st_uid)
                                                                   : std::nullopt;
}

bool is_as_good_as_empty(int folder) {
  const Result<std::vector<std::string>> names = os::list_folder(folder, kMostStoreFiles);
  return names && std::ranges::all_of(*names, [](const std::string& name) {
           return name == kLostAndFound || name == certificates::kUnfinishedFile;
         });
}

bool is_writable(const os::Fd& folder, const User& user) {
  if (::faccessat(folder.get(), ".", W_OK | X_OK, 0) != 0 && (!user || errno == EROFS)) return false;
  struct stat found {};
  return !user || (::fstat(folder.get(), &found) == 0 && user->can_write_in(found));
}

// Each user has a separate folder, so that no folder ever has to change owner.
Result<os::SharedFd> open_workers_dir(const std::string& state_dir, std::string_view purpose,
                                      const User& user, os::Folder::Missing missing) {
  const std::string name = concat(purpose, '-', user ? user->uid : ::geteuid());
  const auto state = open_state_dir(state_dir, user);
  if (!state) return state.error();
  if (missing == os::Folder::Missing::make) {
    if (auto made = enter_or_make(*state, name, user); !made) return made.error();
  }
  auto folder = state->open_entry(name, O_RDONLY | O_DIRECTORY);
  if (!folder) return folder.error();

  if (!is_writable(*folder, user)) return Error{concat("workers cannot write in ", state_dir, '/', name)};
  return os::share(std::move(*folder));
}

}  // namespace

bool is_same_file(int one, int other) {
  struct stat first {};
  struct stat second {};
  return ::fstat(one, &first) == 0 && ::fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

Result<os::SharedFd> open_log(const config::LogTarget& target, const User& user) {
  if (target.kind == config::LogTarget::Kind::off) return os::SharedFd();
  auto file = open_target(target, user);
  if (!file) return file.error();
  return os::share(std::move(*file));
}

Result<os::SharedFd> open_spool_dir(const std::string& state_dir, const User& user) {
  return open_workers_dir(state_dir, "spool", user, os::Folder::Missing::make);
}

Result<os::SharedFd> open_cache_dir(const std::string& state_dir, const User& user,
                                    const os::SharedFd& current, os::Folder::Missing missing) {
  Result<os::SharedFd> folder = open_workers_dir(state_dir, "cache", user, missing);
  if (!folder) return folder;
  if (current && is_same_file(current->get(), (*folder)->get())) return current;
  if (::flock((*folder)->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return Error{concat("another proxyd keeps its cache in ", state_dir)};
  return folder;
}

Result<os::SharedFd> open_private_dir(const std::string& state_dir, std::string_view name, const User& user) {
  const auto state = open_state_dir(state_dir, user);
  if (!state) return state.error();
  if (auto made = enter_or_make(*state, std::string(name), user); !made) return made.error();
  // Never follow a symbolic link here, whoever made it, since the folder may be given to another user.
  auto folder = state->open_entry(std::string(name), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder && folder.error().code == ENOTDIR)
    return Error{concat(state_dir, '/', name, " must be a folder, and not a symbolic link or a file")};
  if (!folder) return folder.error();
  // A read-only folder is accepted, since the child reports that error and keeps retrying.
  return os::share(std::move(*folder));
}

Result<> chown_jobs_dir(const os::SharedFd& jobs_dir, const User& user) {
  if (!jobs_dir || !user || owner_of(jobs_dir->get(), ".") == user->uid) return {};
  return chown_tree(jobs_dir->get(), std::string(kJobsDir), *user, /*levels_below=*/0);
}

Result<> chown_certificates_dir(const os::SharedFd& certificates_dir, const User& user) {
  if (!certificates_dir || !user) return {};
  const int folder = certificates_dir->get();
  // A backup that root has restored has the wrong owner only inside the folder.
  const std::optional<uid_t> store_owner = owner_of(folder, certificates::kFormatFile);
  if (owner_of(folder, ".") == user->uid && store_owner.value_or(user->uid) == user->uid) return {};
  const os::Fd lock(::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return {};
  if (!store_owner && !is_as_good_as_empty(folder)) {
    return Error{concat("the ", kCertificatesDir,
                        " folder has files that are not proxyd's, so it is not given to ", user->name,
                        ": move them elsewhere")};
  }
  return chown_tree(folder, std::string(kCertificatesDir), *user, /*levels_below=*/2);
}

}  // namespace proxyd::master
