#pragma once

#include <string>
#include <vector>

#include "handlers/files/file_responder.h"
#include "handlers/files/lookup.h"
#include "protocol/http/ranges.h"

namespace proxyd::files {

// Some text, and then some of the file. Either may be empty.
struct BodyPart {
  std::string text;
  http::ByteRange range;
};

// Fills in the head for a file: 200, 206, 304, 412 or 416. Returns the body.
std::vector<BodyPart> build_file_response(const FileRequest& request, const LookupResult& file, WallTime now,
                                          http::ResponseHead& head);

// Fills in the 301 that adds a slash to the target's path.
void build_folder_redirect(std::string_view client_target, http::ResponseHead& head);

}  // namespace proxyd::files
