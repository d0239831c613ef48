#pragma once

#include <string>
#include <string_view>

// Passwords that are typed into URLs. A failed reload's report goes to the log, so it must not show them.
namespace proxyd::config {

// Replaces each byte of a URL's user name and password with a star, even if the URL is malformed. A
// ${env:NAME} reference stays readable.
std::string hide_passwords(std::string_view text);

// Whether `offset` is between the :// and the @ of an unquoted URL.
bool is_inside_login(std::string_view line, size_t offset);

}  // namespace proxyd::config
