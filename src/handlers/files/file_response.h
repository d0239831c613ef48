#pragma once

#include <string>
#include <vector>

#include "handlers/files/file_responder.h"
#include "handlers/files/lookup.h"
#include "protocol/http/partial_content.h"

namespace proxyd::files {

// Fills in the response head for a file, with status 200, 206, 304, 412 or 416. Returns the body's parts.
std::vector<http::BodyPart> build_file_response(const FileRequest& request, const LookupResult& file,
                                                WallTime now, http::ResponseHead& head);

void build_listing_head(const FileRequest& request, size_t size, WallTime now, http::ResponseHead& head);

// Fills in a 301 response that adds a trailing slash to the target's path.
void build_folder_redirect(std::string_view client_target, http::ResponseHead& head);

}  // namespace proxyd::files
