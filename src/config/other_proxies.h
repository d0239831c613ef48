#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/report.h"

// Recognises what was written for nginx, Caddy, HAProxy or Apache, and says what proxyd has in its place.
// Each piece of advice is empty if there is nothing to say.
namespace proxyd::config {

struct Translation {
  std::string_view names;  // separated by spaces; a final * stands for any ending
  std::string_view advice;
};

std::span<const Translation> directive_translations();
std::span<const Translation> variable_translations();

// For an unknown key, or for a whole line such as "proxy_pass http://app;".
std::string advice_on_directive(std::string_view text);
// `name` has no dollar sign.
std::string_view advice_on_variable(std::string_view name);
// For a refused value. `path` is the setting's dotted path. It repeats nothing of the value.
std::string advice_on_value(std::string_view path, std::string_view text);

// Reports a file that is another proxy's config as a whole, and returns whether it is.
bool refuse_other_format(Report& report, Position file);

}  // namespace proxyd::config
