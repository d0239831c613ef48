#pragma once

#include <map>
#include <string>
#include <string_view>

#include "config/origins.h"

namespace proxyd::frontend {

// Keeps a config's secrets out of an explanation. What the user typed stays as it is.
class SecretMask {
 public:
  explicit SecretMask(const config::Origins& origins);

  // Puts ${env:NAME} in the place of each value from the environment.
  std::string text(std::string_view text) const;
  // Also hides each argument that is named like a credential, unless `typed_target` has it too.
  std::string url(std::string_view url, std::string_view typed_target) const;
  // Also hides the whole value of a header that carries a credential.
  std::string field(std::string_view name, std::string_view value, std::string_view typed_target) const;

 private:
  using References = std::map<std::string, std::string, std::less<>>;

  References whole_;  // by value
  References parts_;  // by each form that a value may take inside other text
};

}  // namespace proxyd::frontend
