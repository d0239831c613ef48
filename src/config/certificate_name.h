#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/base/result.h"

// The names that certificates are issued for. Each is a host name in lower case with no final dot, such a
// name after "*.", or an IP address without brackets.
namespace proxyd::config {

// The domains that only the local authority certifies, with all the names under them.
inline constexpr auto kLocalDomains =
    std::to_array<std::string_view>({"localhost", "internal", "local", "home.arpa"});

// An error's message completes a sentence that starts with the quoted input.
Result<std::string> parse_certificate_name(std::string_view text);
// Whether no public authority can certify the name.
bool is_local_name(std::string_view name);
// The wildcard that would cover a host name: "*.example.com" for "a.example.com". Empty if there is none.
std::string wildcard_over(std::string_view name);
// Turns the host of a request, such as "[::1]", into the form of a name.
std::string name_of_host(std::string_view host);

}  // namespace proxyd::config
