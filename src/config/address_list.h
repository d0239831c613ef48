#pragma once

#include "config/binder.h"

namespace proxyd::config {

// Parses the bytes of a file that has one address, range or keyword on each line. An error's message starts
// with the number of the line.
Result<os::AddressSet> parse_address_file(std::string_view bytes);

// Reads a list of addresses, ranges, keywords and `file:PATH` items. Lists that name the same files share
// their ranges.
void read_address_list(Binder& binder, const Node& node, os::AddressSet& set);

}  // namespace proxyd::config
