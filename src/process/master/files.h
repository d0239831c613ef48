#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "core/os/account.h"
#include "core/os/shared_fd.h"

// Files that the master opens for its children. `user` is the children's user, or nullopt if they run as the
// master's own.
namespace proxyd::master {

// Returns null for a log that is off.
Result<os::SharedFd> open_log(const config::LogTarget& target, const std::optional<os::Account>& user);
// Creates the spool folder and `state_dir` if they are missing.
Result<os::SharedFd> open_spool_dir(const std::string& state_dir, const std::optional<os::Account>& user);
// Creates the jobs folder and `state_dir` if they are missing. The folder may still belong to an earlier
// user.
Result<os::SharedFd> open_jobs_dir(const std::string& state_dir, const std::optional<os::Account>& user);
// Makes `user` the owner of the jobs folder and its stores, if the folder has another owner. Does nothing
// without a folder or a user.
Result<> chown_jobs_dir(const os::SharedFd& jobs_dir, const std::optional<os::Account>& user);

}  // namespace proxyd::master
