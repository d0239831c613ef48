#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "core/base/result.h"

// Parses addresses and paths as people type them. No name is resolved and no file is touched. A relative path
// starts at `folder`. An error's message completes a sentence that starts with the quoted input.
namespace proxyd::config {

// An empty host, or *, means every interface.
Result<Address> parse_listen_address(std::string_view text, std::string_view folder);
// Also accepts an http:// or https:// URL. An empty host means 127.0.0.1.
Result<Address> parse_server_address(std::string_view text, std::string_view folder);
// Parses a host that has no port. An IPv6 address needs no brackets.
Result<std::string> parse_bare_host(std::string_view text);

Result<std::string> parse_path(std::string_view text, std::string_view folder);
Result<std::string> parse_socket_path(std::string_view text, std::string_view folder);

// Drops "." and repeated slashes. It keeps "..", whose meaning depends on symbolic links.
std::string absolute_path(std::string_view path, std::string_view folder);

}  // namespace proxyd::config
