#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "core/os/account.h"
#include "core/os/folder.h"
#include "core/os/shared_fd.h"
#include "services/certificates/paths.h"

// Files that the master opens for its children. `user` is the children's user, or nullopt if they run as the
// master's own.
namespace proxyd::master {

// Returns null for a log that is off.
Result<os::SharedFd> open_log(const config::LogTarget& target, const std::optional<os::Account>& user);
// Creates the spool folder and `state_dir` if they are missing.
Result<os::SharedFd> open_spool_dir(const std::string& state_dir, const std::optional<os::Account>& user);
// Locks the folder against other daemons. If it is the one that `current` has locked, that is returned.
Result<os::SharedFd> open_cache_dir(const std::string& state_dir, const std::optional<os::Account>& user,
                                    const os::SharedFd& current, os::Folder::Missing missing);
bool is_same_file(int one, int other);

// A folder in `state_dir` that one child has to itself.
inline constexpr std::string_view kJobsDir = "jobs";
inline constexpr std::string_view kCertificatesDir = certificates::kFolderName;
// Creates the folder and `state_dir` if they are missing. The folder may still belong to an earlier user.
Result<os::SharedFd> open_private_dir(const std::string& state_dir, std::string_view name,
                                      const std::optional<os::Account>& user);
// These make `user` the owner of the folder and its files, if those have another owner. They do nothing
// without a folder or a user. The second also leaves a folder alone while a certificate manager has locked
// it, which may be another daemon's.
Result<> chown_jobs_dir(const os::SharedFd& jobs_dir, const std::optional<os::Account>& user);
Result<> chown_certificates_dir(const os::SharedFd& certificates_dir, const std::optional<os::Account>& user);

}  // namespace proxyd::master
