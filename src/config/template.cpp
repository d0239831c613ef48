#include "config/template.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr CharSet kVariableCharacters = CharSet::alphanumerics_and("_");
constexpr std::string_view kFieldPrefix = "http_";

// In the order of the enumerators.
const std::vector<std::string_view> kNames{"host", "scheme",     "remote_addr",    "request_uri",
                                           "uri",  "args",       "request_method", "server_port",
                                           "msec", "request_id", "ssl_client_s_dn"};

// `rest` follows a dollar sign.
std::string_view take_name(std::string_view& rest) {
  if (rest.starts_with('{') && rest.find('}') != std::string_view::npos)
    return take_until(rest, '}').substr(1);
  const std::string_view name =
      rest.substr(0, !rest.empty() && is_digit(rest.front()) ? 1 : kVariableCharacters.span(rest));
  rest.remove_prefix(name.size());
  return name;
}

Result<Template::Part> variable_named(std::string name) {
  if (name.empty()) return Error{"has a $ that starts no variable: write $$ for a dollar sign"};
  if (name.size() == 1 && is_digit(name[0]) && name[0] != '0')
    return Template::Part{Variable::capture, {}, static_cast<size_t>(name[0] - '0')};
  if (const auto found = std::ranges::find(kNames, name); found != kNames.end())
    return Template::Part{static_cast<Variable>(found - kNames.begin())};
  if (name.starts_with(kFieldPrefix) && name.size() > kFieldPrefix.size() &&
      kVariableCharacters.contains_all(name)) {
    std::ranges::replace(name, '_', '-');
    return Template::Part{Variable::field, name.substr(kFieldPrefix.size())};
  }
  const std::string cause = concat("has an unknown variable", point_at(concat('$', name)));
  if (const std::string_view advice = advice_on_variable(name); !advice.empty())
    return Error{concat(cause, "; ", advice)};
  const std::optional<std::string_view> guess = nearest(name, kNames);
  return Error{
      concat(cause, guess ? concat("; did you mean $", *guess, '?') : "; docs/routes.md lists them all")};
}

void add_text(Template& whole, std::string_view text) {
  if (text.empty()) return;
  if (whole.parts.empty() || whole.parts.back().variable != Variable::none) whole.parts.emplace_back();
  whole.parts.back().text += text;
}

}  // namespace

Result<Template> Template::parse(std::string_view text) {
  if (std::ranges::any_of(text, [](char c) { return is_control(c) && c != '\t'; }))
    return Error{"has a line break or another control character"};
  Template whole;
  while (text.find('$') != std::string_view::npos) {
    add_text(whole, take_until(text, '$'));
    if (text.starts_with('$')) {
      add_text(whole, "$");
      text.remove_prefix(1);
      continue;
    }
    Result<Part> part = variable_named(lowercase(take_name(text)));
    if (!part) return part.error();
    whole.parts.push_back(std::move(*part));
  }
  add_text(whole, text);
  return whole;
}

size_t Template::highest_capture() const {
  size_t highest = 0;
  for (const Part& part : parts) highest = std::max(highest, part.capture);
  return highest;
}

}  // namespace proxyd::config
