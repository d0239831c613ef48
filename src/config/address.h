#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "core/base/result.h"

// Addresses and paths as people type them. No name is resolved and no file is touched. A relative path
// starts at `folder`. An error's message is to follow the quoted text.
namespace proxyd::config {

// With no host, or with *, it is every interface.
Result<Address> parse_listen_address(std::string_view text, std::string_view folder);
// May also be an http:// URL. With no host it is 127.0.0.1.
Result<Address> parse_server_address(std::string_view text, std::string_view folder);
// With no port. An IPv6 address needs no brackets.
Result<std::string> parse_bare_host(std::string_view text);

Result<std::string> parse_path(std::string_view text, std::string_view folder);
Result<std::string> parse_socket_path(std::string_view text, std::string_view folder);

// Drops "." and repeated slashes. It keeps "..", whose meaning depends on symbolic links.
std::string absolute_path(std::string_view path, std::string_view folder);

}  // namespace proxyd::config
