#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/report.h"

// Recognises what was written for nginx, Caddy, HAProxy or Apache, and says what proxyd has in its place.
// Each function returns an empty string if it has no advice.
namespace proxyd::config {

struct Translation {
  std::string_view names;  // separated by spaces; a final * stands for any ending
  std::string_view advice;
};

std::span<const Translation> directive_translations();
std::span<const Translation> variable_translations();

// `text` is an unknown key, or a whole line such as "proxy_pass http://app;".
std::string advice_on_directive(std::string_view text);
// `name` has no dollar sign.
std::string_view advice_on_variable(std::string_view name);
// `text` is a refused value, and `path` is its setting's dotted path. The advice never quotes the value.
std::string advice_on_value(std::string_view path, std::string_view text);

// If the whole file is another proxy's config, reports that and returns true.
bool refuse_other_format(Report& report, Position file);

}  // namespace proxyd::config
