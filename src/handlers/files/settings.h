#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "request/template.h"

namespace proxyd::files {

// A route's `files`.
struct Files {
  std::vector<std::string> roots;        // absolute
  std::vector<std::string> links_to;     // absolute; folders outside the roots that links may lead into
  std::vector<std::string> index;        // file names; empty for `off`
  std::optional<std::string> fallback;   // a path under the roots, starting with a slash
  std::vector<request::Template> tries;  // paths under the roots; empty for just the request's
  std::optional<request::Template> reroute;
  bool listing = false;
  bool precompressed = false;
  std::map<std::string, std::string, std::less<>> mime_types;  // by extension, in lower case with no dot
};

struct Settings {
  std::optional<Files> files;
};

}  // namespace proxyd::files
