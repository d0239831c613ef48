#pragma once

#include <string>

#include "config/pattern.h"
#include "config/types.h"
#include "request/template.h"

// Reads templates from a config, with the variables that the config defines.
namespace proxyd::request {

// In Config::extensions. A response's head is copied only if some template will read it later.
struct KeptHeads {
  bool sent = false;
  bool from_backend = false;
};

// Call this before any template is read.
void begin_templates(config::Binder& binder);

// Lets later templates use the named groups of `pattern`. Returns why they cannot use all, or an empty
// string.
std::string define_groups(const config::Pattern& pattern, DefinedVariables& defined);

// Returns advice if the text looks like one name that a hyphen or a dot has cut short, as in $http_x-name.
std::string advice_on_cut_name(std::string_view text);

// Parses text of the config. A variable that has no value yet at `stage` is an error.
Result<Template> parse_template(config::Binder& binder, std::string_view text, config::Stage stage);

// Reads an entry such as `"~^/(.*)": /new/$1`, whose value may use the groups of its key. No value is an
// empty one.
std::optional<config::Pattern> read_pattern_and_value(config::Binder& binder, const config::Entry& entry,
                                                      Template& value);

// The schema's type for a template that is expanded at `stage`.
config::Type<Template> template_type(config::Stage stage);
// The same, for a path with any query.
config::Type<Template> target_type(config::Stage stage);

}  // namespace proxyd::request
