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

  // By name, or failing that by number.
  static Result<Account> find(const std::string& name);

  // Judged by owner and mode alone.
  bool can_write_in(const struct stat& folder) const;
  // Makes this process the user's, for good.
  Result<> assume() const;

  bool operator==(const Account&) const = default;
};

}  // namespace proxyd::os
