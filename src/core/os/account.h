#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "core/base/result.h"

namespace proxyd::os {

// A user of the system. Looking one up may block.
struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;

  // Looks `name` up as a user name, and then as a numeric uid.
  static Result<Account> find(const std::string& name);

  // Considers only the folder's owner, group and mode, and not ACLs.
  bool can_write_in(const struct stat& folder) const;
  // Switches this process to the user permanently.
  Result<> assume() const;

  bool operator==(const Account&) const = default;
};

}  // namespace proxyd::os
