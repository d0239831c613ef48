#include "config/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "config/load.h"
#include "config/tree.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr CharSet kEnvironmentNameCharacters = CharSet::alphanumerics_and("_");

// `reference` is NAME or NAME:-default. As in a shell, the default also stands in for an empty value.
Result<std::string> look_up(std::string_view reference) {
  const std::string name(reference.substr(0, kEnvironmentNameCharacters.span(reference)));
  const std::string_view rest = reference.substr(name.size());
  if (name.empty() || !(rest.empty() || rest.starts_with(":-")) ||
      rest.find("${") != std::string_view::npos) {
    return Error{concat(quote(concat(kReferenceOpening, reference, '}')),
                        " is not ${env:NAME} or ${env:NAME:-default}")};
  }
  const char* value = std::getenv(name.c_str());
  if (!rest.empty() && (value == nullptr || *value == '\0')) return std::string(rest.substr(2));
  if (value == nullptr) return Error{concat("the environment variable ", quote(name), " is not set")};
  return std::string(value);
}

// Returns the folder in an environment variable. The result is empty if the variable is unset or relative,
// which the XDG specification says to ignore, or if su has left it naming another user's folder.
std::string_view folder_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value != '/') return "";
  struct stat found {};
  const bool is_foreign = ::stat(value, &found) == 0
                              ? found.st_uid != ::geteuid() && ::access(value, W_OK) != 0
                              : errno == EACCES;
  return is_foreign ? "" : value;
}

std::string private_folder() { return concat("/tmp/proxyd-", ::geteuid()); }

}  // namespace

size_t reference_size(std::string_view text) {
  if (!text.starts_with(kReferenceOpening)) return 0;
  // Stopping at the next dollar sign keeps a scan of a whole line linear.
  const size_t end = text.find_first_of("$}", 1);
  return end != std::string_view::npos && text[end] == '}' ? end + 1 : 0;
}

Result<std::string> expand_environment(std::string_view text) {
  std::string expanded;
  for (size_t dollar = text.find('$'); dollar != std::string_view::npos; dollar = text.find('$')) {
    expanded += text.substr(0, dollar);
    text.remove_prefix(dollar);
    if (!text.starts_with(kReferenceOpening)) {
      const size_t kept = text.starts_with("$$") ? 2 : 1;
      expanded += text.substr(0, kept);
      text.remove_prefix(kept);
      continue;
    }
    if (text.find('}') == std::string_view::npos) return Error{concat(quote(text), " lacks its closing }")};
    const Result<std::string> value = look_up(take_until(text, '}').substr(kReferenceOpening.size()));
    if (!value) return value.error();
    expanded += *value;
    // Stops early. The caller's limit on the size of the tree refuses the value.
    if (expanded.size() > kMaxTextBytes) return expanded;
  }
  return expanded.append(text);
}

std::string default_control_path() {
  if (::geteuid() == 0) return std::string(kSystemControlPath);
  const std::string_view runtime = folder_in("XDG_RUNTIME_DIR");
  return concat(runtime.empty() ? private_folder() : concat(runtime, "/proxyd"), "/control.sock");
}

std::string default_state_dir() {
  if (::geteuid() == 0) return "/var/lib/proxyd";
  if (const std::string_view state = folder_in("XDG_STATE_HOME"); !state.empty()) {
    return concat(state, "/proxyd");
  }
  // Containers give a user who has no account the home "/".
  const std::string_view home = folder_in("HOME");
  return home.size() > 1 ? concat(home, "/.local/state/proxyd") : concat(private_folder(), "/state");
}

Result<std::string> working_folder() {
  std::array<char, PATH_MAX> folder{};
  if (::getcwd(folder.data(), folder.size()) == nullptr) {
    return system_error("cannot find the working folder", errno);
  }
  return std::string(folder.data());
}

}  // namespace proxyd::config
