#pragma once

#include <optional>
#include <string>

#include "config/config.h"

// A limit's value, as the error log shows it. The text is empty for a limit that is off.
namespace proxyd::request {

std::string limit_text(ByteSize size);
std::string limit_text(const config::Rate& rate, std::optional<uint32_t> burst);
// Looks up a setting outside the routes, such as "clients.max_body". An unknown setting gives empty text.
std::string limit_text(const config::Config& config, std::string_view setting);

}  // namespace proxyd::request
