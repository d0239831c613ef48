#include "core/os/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/text.h"
#include "core/base/units.h"

namespace proxyd::os {
namespace {

std::vector<gid_t> groups_of(const passwd& entry) {
  int count = 0;
  ::getgrouplist(entry.pw_name, entry.pw_gid, nullptr, &count);
  std::vector<gid_t> groups(count);
  if (::getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) return {entry.pw_gid};
  groups.resize(count);
  return groups;
}

}  // namespace

Result<Account> Account::find(const std::string& name) {
  std::vector<char> strings(64 * kKiB);
  passwd entry{};
  passwd* found = nullptr;
  ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (const auto uid = parse_decimal(name); found == nullptr && uid && *uid < kUnlimited) {
    ::getpwuid_r(static_cast<uid_t>(*uid), &entry, strings.data(), strings.size(), &found);
  }
  if (found == nullptr) return Error{concat("there is no user '", name, "'")};
  return Account{entry.pw_name, entry.pw_uid, entry.pw_gid, groups_of(entry)};
}

bool Account::can_write_in(const struct stat& folder) const {
  if (uid == 0) return true;
  mode_t needed = S_IWOTH | S_IXOTH;
  if (std::find(groups.begin(), groups.end(), folder.st_gid) != groups.end()) needed = S_IWGRP | S_IXGRP;
  if (folder.st_uid == uid) needed = S_IWUSR | S_IXUSR;
  return (folder.st_mode & needed) == needed;
}

Result<> Account::assume() const {
  if (uid == ::geteuid() && gid == ::getegid()) return {};
  if (::setgroups(groups.size(), groups.data()) != 0 || ::setresgid(gid, gid, gid) != 0 ||
      ::setresuid(uid, uid, uid) != 0) {
    const int code = errno;
    return system_error(concat("cannot become user '", name, "'"), code);
  }
  return {};
}

}  // namespace proxyd::os
