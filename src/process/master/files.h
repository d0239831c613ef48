#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "core/os/account.h"
#include "core/os/shared_fd.h"

// What the master opens on behalf of workers that run as `user`, or as itself if there is none.
namespace proxyd::master {

// Null for a log that is off.
Result<os::SharedFd> open_log(const config::LogTarget& target, const std::optional<os::Account>& user);
// Makes it, and `state_dir`, if they are missing.
Result<os::SharedFd> open_spool_dir(const std::string& state_dir, const std::optional<os::Account>& user);
// Likewise. It may still be an earlier user's.
Result<os::SharedFd> open_jobs_dir(const std::string& state_dir, const std::optional<os::Account>& user);
// Makes it and the stores in it `user`'s, if it is another's. Does nothing without a folder or a user.
Result<> chown_jobs_dir(const os::SharedFd& jobs_dir, const std::optional<os::Account>& user);

}  // namespace proxyd::master
