#include "master/files.h"

#include <fcntl.h>

#include <cerrno>

#include "base/text.h"
#include "os/folder.h"

namespace proxyd::master {
namespace {

using User = std::optional<os::Account>;

Result<os::Fd> open_for_append(const std::string& path, const User& user) {
  const auto folder = os::Folder::open(os::parent_of(path), os::Folder::Missing::fail, user);
  if (!folder) return folder.error();
  // Without O_NONBLOCK, opening a pipe that has no reader would hang the master.
  auto file =
      folder->open_entry(os::last_part_of(path), O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK, 0644);
  if (file) ::fcntl(file->get(), F_SETFL, O_APPEND);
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

bool is_writable(const os::Fd& folder, const User& user) {
  if (::faccessat(folder.get(), ".", W_OK | X_OK, 0) != 0 && (!user || errno == EROFS)) return false;
  struct stat found {};
  return !user || (::fstat(folder.get(), &found) == 0 && user->can_write_in(found));
}

}  // namespace

Result<os::SharedFd> open_log(const config::LogTarget& target, const User& user) {
  if (target.kind == config::LogTarget::Kind::off) return os::SharedFd();
  auto file = open_target(target, user);
  if (!file) return file.error();
  return os::share(std::move(*file));
}

Result<os::SharedFd> open_spool_dir(const std::string& state_dir, const User& user) {
  // One for each user, so that no folder ever has to be taken from its owner.
  const std::string name = concat("spool-", user ? user->uid : ::geteuid());
  const auto parent = os::Folder::open(os::parent_of(state_dir), os::Folder::Missing::make, user);
  if (!parent) return parent.error();
  const auto state = enter_or_make(*parent, os::last_part_of(state_dir), user);
  if (!state) return state.error();
  if (auto made = enter_or_make(*state, name, user); !made) return made.error();
  auto spool = state->open_entry(name, O_RDONLY | O_DIRECTORY);
  if (!spool) return spool.error();

  if (!is_writable(*spool, user)) return Error{concat("workers cannot write in ", state_dir, '/', name)};
  return os::share(std::move(*spool));
}

}  // namespace proxyd::master
