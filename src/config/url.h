#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "core/base/result.h"

namespace proxyd::config {

// An http:// or https:// URL, in the parts that a request needs.
struct Url {
  // An error's message completes a sentence that starts with the quoted input.
  static Result<Url> parse(std::string_view text);

  // True for https://, and for http:// to this machine.
  bool is_secure() const;

  Address address;
  std::string authority;  // for the Host field
  std::string target;
};

}  // namespace proxyd::config
