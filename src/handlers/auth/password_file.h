#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace proxyd::auth {

// The users of an htpasswd file. It never changes, so any thread may use it.
class PasswordFile {
 public:
  // A problem never quotes the file, which may hold a password where a hash was meant.
  struct Problem {
    size_t line = 0;  // 0 for the file as a whole
    std::string cause;
    bool is_mistake = true;  // otherwise a warning
  };

  // `text` has LF line ends.
  explicit PasswordFile(std::string_view text);

  const std::vector<Problem>& problems() const { return problems_; }
  // Null for a user who is unknown or locked.
  const std::string* hash_of(std::string_view user) const;
  // This is slow, so it must not run on a loop. Every refusal takes the same time, whoever the user is.
  bool verify(std::string_view user, const std::string& password) const;

 private:
  struct User {
    std::string hash;  // empty if the user is locked
    std::string work_class;
  };

  void read_line(std::string_view line, size_t number);

  std::map<std::string, User, std::less<>> users_;
  std::map<std::string, std::string> samples_;  // one hash of each work class
  std::vector<Problem> problems_;
  bool has_unsampled_classes_ = false;
};

}  // namespace proxyd::auth
