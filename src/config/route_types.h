#pragma once

#include "config/types.h"

// The kinds of value that only routes have.
namespace proxyd::config {

Type<std::string> text();
Type<std::string> host_pattern();
Type<std::string> path_prefix();
Type<std::string> exact_path();
Type<Pattern> pattern();
Type<std::vector<std::string>> methods();
Type<Template> text_with_variables();
Type<Template> new_target();
Type<uint32_t> redirect_status();
Type<std::vector<std::string>> file_names();
Type<std::string> path_under_root();
Type<std::string> media_type();
Type<std::map<std::string, std::string, std::less<>>> mime_types();
// Merges into those that are already there.
Type<std::map<uint16_t, Attachment>> error_pages();

}  // namespace proxyd::config
