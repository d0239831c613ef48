#pragma once

#include <string>
#include <string_view>

// Passwords that are typed into URLs. A failed reload's report goes to the log, so it must not show them.
namespace proxyd::config {

// With a star for each byte of a login, even in a URL that is malformed. A ${env:NAME} in one is left to be
// read.
std::string hide_passwords(std::string_view text);

// Whether `offset` is between the :// and the @ of an unquoted URL.
bool is_inside_login(std::string_view line, size_t offset);

}  // namespace proxyd::config
