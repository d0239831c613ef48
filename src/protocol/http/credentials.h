#pragma once

#include <optional>
#include <string_view>

#include "protocol/http/fields.h"

namespace proxyd::http {

struct BasicCredentials {
  std::string_view user;
  std::string_view password;
};

// Decodes `Authorization: Basic` into `arena`. The result is empty if the field is missing, repeated or
// malformed, or if the credentials have a control character, which RFC 7617 forbids.
std::optional<BasicCredentials> parse_basic_credentials(const Fields& fields, Arena& arena);

}  // namespace proxyd::http
