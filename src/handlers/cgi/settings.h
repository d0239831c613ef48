#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "request/template.h"

namespace proxyd::cgi {

// A route's `php`.
struct Php {
  std::string root;  // absolute
  size_t backend = 0;
  std::string index;                       // a file name
  std::optional<std::string> fallback;     // a path under the root; empty for `off`, and unset for `index`
  std::optional<std::string> script_root;  // absolute
  std::vector<std::string> links_to;

  // With no slash at its end.
  std::string_view servers_root() const {
    const std::string_view folder = script_root ? *script_root : root;
    return folder.substr(0, folder.find_last_not_of('/') + 1);
  }
  std::string fallback_path() const { return fallback.value_or('/' + index); }
};

// In Config::extensions: the roots that some `php` route serves with no prefix and no rewrite.
struct PlainRoots {
  std::set<std::string> roots;
};

struct Settings {
  std::optional<Php> php;
  std::optional<request::Template> script;
  std::map<std::string, request::Template> params;
};

}  // namespace proxyd::cgi
