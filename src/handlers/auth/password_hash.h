#pragma once

#include <optional>
#include <string>
#include <string_view>

// The hashes that htpasswd files hold.
namespace proxyd::auth {

// libcrypt takes no more, and the cost of some schemes grows with the length.
inline constexpr size_t kLongestPassword = 511;

// Returns the scheme and its cost parameters, such as "$2y$10$", so hashes with the same result take equally
// long. It is empty if `hash` is not a whole hash of a known scheme.
std::optional<std::string> work_class_of(std::string_view hash);

// This is slow by design, so it must not run on a loop.
bool hash_matches(const std::string& password, const std::string& hash);

}  // namespace proxyd::auth
