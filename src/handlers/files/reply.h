#pragma once

#include <string>
#include <vector>

#include "handlers/files/search.h"
#include "handlers/files/serve.h"
#include "protocol/http/ranges.h"

namespace proxyd::files {

// Some text, and then some of the file. Either may be empty.
struct Part {
  std::string text;
  http::ByteRange range;
};

// Fills in the head for a file: 200, 206, 304, 412 or 416. Returns the body.
std::vector<Part> describe_file(const Order& order, const Finding& file, WallTime now,
                                http::ResponseHead& head);

// Fills in the 301 that adds a slash to the target's path.
void describe_folder(std::string_view client_target, http::ResponseHead& head);

}  // namespace proxyd::files
