#pragma once

#include "config/config.h"
#include "core/base/result.h"
#include "services/certificates/table.h"

// Describes the certificates for proxyctl.
namespace proxyd::master {

// A list with an item for each of the config's automatic names.
Json describe_automatic_names(const config::Config& config, const certificates::Table& table);
// The result of `proxyctl certificates`, which also has the config's certificate files.
Json describe_all_certificates(const config::Config& config, const certificates::Table& table);
// Returns the automatic name that an operator means.
Result<std::string> find_automatic_name(const config::Config& config, std::string_view typed);

}  // namespace proxyd::master
