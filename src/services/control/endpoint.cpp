#include "services/control/endpoint.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "config/load.h"
#include "core/base/text.h"
#include "core/os/folder.h"

namespace proxyd::control {
namespace {

constexpr int kBacklog = 128;
constexpr int kLockAttempts = 8;

Result<> make_socket_folder(const std::string& socket_path) {
  const std::string folder = os::parent_of(socket_path);
  const auto parent = os::Folder::open(os::parent_of(folder), os::Folder::Missing::make, std::nullopt);
  if (!parent) return parent.error();
  // Other users may need to reach a Unix listener in root's folder. The control socket's own mode protects
  // it.
  const auto made = parent->make_folder(os::last_part_of(folder), ::geteuid() == 0 ? 0755 : 0700);
  if (!made) return made.error();
  return check_socket_folder(socket_path);
}

bool is_still_named(int fd) {
  struct stat file {};
  return ::fstat(fd, &file) == 0 && file.st_nlink > 0;
}

Result<os::Fd> take_lock(const std::string& path) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    os::Fd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      const int code = errno;
      return system_error(concat("cannot lock ", path), code);
    }
    // An exiting daemon may have removed the file since it was opened.
    if (is_still_named(lock.get())) return lock;
  }
  return Error{concat(path, " keeps being removed")};
}

Error unusable(const std::string& path, const Error& cause) {
  if (cause.code == EWOULDBLOCK) {
    return {concat("another proxyd is already running with the control socket ", path,
                   "; quit it first, or give this one its own with `control` or --control")};
  }
  return {concat("cannot use the control socket ", path, ": ", cause.message), cause.code};
}

}  // namespace

Result<> check_socket_folder(const std::string& socket_path) {
  const std::string folder = os::parent_of(socket_path);
  if (os::parent_of(folder) != "/tmp" || socket_path != config::default_control_path()) return {};
  struct stat found {};
  if (::lstat(folder.c_str(), &found) != 0) return {};
  if (S_ISDIR(found.st_mode) && found.st_uid == ::geteuid() && (found.st_mode & 077) == 0) return {};
  return Error{concat(folder, " is not a private folder of this user's")};
}

Result<Endpoint> Endpoint::claim(const std::string& path) {
  if (auto made = make_socket_folder(path); !made) return unusable(path, made.error());
  const std::string lock_path = path + ".lock";
  auto lock = take_lock(lock_path);
  if (!lock) return unusable(path, lock.error());
  os::OwnedFile lock_file(lock_path);
  auto listener = os::listen_on_path(path, 0600, kBacklog);
  if (!listener) return unusable(path, listener.error());
  return Endpoint(std::move(*lock), std::move(lock_file), std::move(*listener));
}

Endpoint Endpoint::resume(const Json& saved, const HandoverReader& handover) {
  return {handover.take(json::field(saved, "lock")),
          handover.file(json::field(saved, "lock_file")),
          {handover.take(json::field(saved, "socket")), handover.file(json::field(saved, "socket_file"))}};
}

Json Endpoint::save(HandoverWriter& handover) const {
  return Json::object({{"lock", handover.keep_descriptor(lock_.get())},
                       {"lock_file", handover.keep(lock_file_)},
                       {"socket", handover.keep_descriptor(socket())},
                       {"socket_file", handover.keep(listener_.file)}});
}

}  // namespace proxyd::control
