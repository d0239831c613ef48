#include "handlers/auth/password_file.h"

#include "core/base/text.h"
#include "handlers/auth/password_hash.h"

namespace proxyd::auth {
namespace {

// A refusal runs one hash of each class, so this bounds its time.
constexpr size_t kMostWorkClasses = 12;
constexpr size_t kMostProblems = 10;

// In UTF-8 such bytes come in runs, whereas Latin-1 has one for each accented letter.
bool has_lone_high_byte(std::string_view text) {
  const auto is_high = [text](size_t at) {
    return at < text.size() && static_cast<unsigned char>(text[at]) >= 0x80;
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_high(at) && !is_high(at - 1) && !is_high(at + 1)) return true;
  }
  return false;
}

}  // namespace

PasswordFile::PasswordFile(std::string_view text) {
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_until(text, '\n'));
    if (!line.empty() && !line.starts_with('#')) read_line(line, number);
  }
  if (users_.empty() && problems_.empty())
    problems_.push_back({0, "it has no users, so no one can log in", false});
  if (has_unsampled_classes_) {
    problems_.push_back({0,
                         concat("its hashes have over ", kMostWorkClasses,
                                " schemes and costs, so the time of a refusal may show that a user exists"),
                         false});
  }
}

// A line is USER:HASH, with an optional :COMMENT.
void PasswordFile::read_line(std::string_view line, size_t number) {
  const auto report = [&](std::string_view cause, bool is_mistake) {
    // A mistake must be reported however many warnings came before it.
    if (problems_.size() < kMostProblems || (is_mistake && !problems_.back().is_mistake))
      problems_.push_back({number, std::string(cause), is_mistake});
  };
  const bool has_colon = line.find(':') != kNowhere;
  const std::string_view name = trim(take_until(line, ':'));
  if (!has_colon || name.empty()) return report("expected USER:HASH, as `htpasswd -nB USER` prints it", true);
  if (has_lone_high_byte(name))
    report("this name is not UTF-8, so a browser cannot send it: save the file as UTF-8", false);
  const std::string_view hash = trim(line.substr(0, line.find_first_of(":#")));
  User user;
  if (!hash.starts_with('!') && !hash.starts_with('*')) {
    const std::optional<std::string> work_class = work_class_of(hash);
    if (!work_class) {
      return report(
          "this is not a whole hash of bcrypt, yescrypt, SHA-crypt or $apr1$: make the line with `htpasswd "
          "-nB USER`",
          true);
    }
    user = {std::string(hash), *work_class};
  }
  if (!users_.emplace(name, user).second)
    return report("an earlier line has this user, and is the one that counts", false);
  if (user.hash.empty() || samples_.contains(user.work_class)) return;
  if (samples_.size() < kMostWorkClasses) {
    samples_.emplace(user.work_class, user.hash);
  } else {
    has_unsampled_classes_ = true;
  }
}

const std::string* PasswordFile::hash_of(std::string_view user) const {
  const auto found = users_.find(user);
  return found != users_.end() && !found->second.hash.empty() ? &found->second.hash : nullptr;
}

bool PasswordFile::verify(std::string_view user, const std::string& password) const {
  const User* known = hash_of(user) != nullptr ? &users_.find(user)->second : nullptr;
  if (known != nullptr && hash_matches(password, known->hash)) return true;
  for (const auto& [work_class, sample] : samples_) {
    if (known == nullptr || known->work_class != work_class) hash_matches(password, sample);
  }
  return false;
}

}  // namespace proxyd::auth
