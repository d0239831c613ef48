#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/os/account.h"
#include "core/os/fd.h"

namespace proxyd::os {

std::string parent_of(std::string_view path);
std::string last_part_of(std::string_view path);
// Returns the names in an open folder, without "." and "..". It fails if there are more than `most`.
Result<std::vector<std::string>> list_folder(int folder, size_t most);

// An open folder. Through it, a privileged process can open entries without following a symbolic link that
// the distrusted user could have planted.
class Folder {
 public:
  // With `make`, missing folders are created with mode 0700, or 0755 when running as root.
  enum class Missing : bool { fail, make };

  static Result<Folder> open(std::string_view path, Missing missing,
                             const std::optional<Account>& distrusted);

  Result<Folder> enter(const std::string& name) const;
  // Like open(2), and always close-on-exec.
  Result<Fd> open_entry(const std::string& name, int flags, mode_t mode = 0) const;
  // Returns false if an entry of that name already exists.
  Result<bool> make_folder(const std::string& name, mode_t mode) const;
  // Changes the owner of a subfolder. It never follows a symbolic link.
  Result<> give_folder(const std::string& name, const Account& owner) const;

 private:
  Folder(Fd fd, std::string path, std::optional<Account> distrusted)
      : fd_(std::move(fd)), path_(std::move(path)), distrusted_(std::move(distrusted)) {}

  bool could_be_planted(const std::string& name) const;
  bool is_link(const std::string& name) const;
  Error failure(std::string_view verb, const std::string& name, int code) const;

  Fd fd_;
  std::string path_;  // ends in a slash
  std::optional<Account> distrusted_;
};

}  // namespace proxyd::os
