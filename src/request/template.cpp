#include "request/template.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/wording.h"
#include "core/base/encoding.h"
#include "core/base/text.h"
#include "request/request.h"

namespace proxyd::request {
namespace {

constexpr CharSet kVariableCharacters = CharSet::alphanumerics_and("_");
constexpr CharSet kPathChars = CharSet::alphanumerics_and("-._~/:@!$&'()*+,;=");
// After a question mark, the other characters of a path would change the query's structure.
constexpr CharSet kQueryValueChars = CharSet::alphanumerics_and("-._~/:@!$'()*,");

// `rest` follows a dollar sign.
std::string_view take_name(std::string_view& rest) {
  if (rest.starts_with('{') && rest.find('}') != std::string_view::npos)
    return take_until(rest, '}').substr(1);
  const std::string_view name =
      rest.substr(0, !rest.empty() && is_digit(rest.front()) ? 1 : kVariableCharacters.span(rest));
  rest.remove_prefix(name.size());
  return name;
}

Error unknown_variable(std::string_view name) {
  const std::string cause = concat("has an unknown variable", config::point_at(concat('$', name)));
  if (const std::string_view advice = config::advice_on_variable(name); !advice.empty())
    return Error{concat(cause, "; ", advice)};
  std::vector<std::string_view> names;
  for (const Variable& variable : variables()) {
    if (!variable.name.starts_with("http_")) names.push_back(variable.name);
  }
  const std::optional<std::string_view> guess = config::nearest(name, names);
  return Error{
      concat(cause, guess ? concat("; did you mean $", *guess, '?') : "; docs/routes.md lists them all")};
}

Result<Template::Part> variable_named(std::string name) {
  if (name.empty()) return Error{"has a $ that starts no variable: write $$ for a dollar sign"};
  if (name.size() == 1 && is_digit(name[0]) && name[0] != '0')
    return Template::Part{&capture_variable(), name};
  for (const Variable& variable : variables()) {
    if (!variable.is_prefix() && name == variable.name) return Template::Part{&variable};
    if (variable.is_prefix() && name.starts_with(variable.name) && name.size() > variable.name.size() &&
        kVariableCharacters.contains_all(name)) {
      std::ranges::replace(name, '_', '-');
      return Template::Part{&variable, name.substr(variable.name.size())};
    }
  }
  return unknown_variable(name);
}

void add_text(Template& whole, std::string_view text) {
  if (text.empty()) return;
  if (whole.parts.empty() || whole.parts.back().variable != nullptr) whole.parts.emplace_back();
  whole.parts.back().text += text;
}

bool needs_encoding(const Variable& variable, Template::Use use) {
  return variable.content == Variable::Content::decoded_path ||
         (variable.content == Variable::Content::free_text && use == Template::Use::url);
}

// A later error message may name a $N that the route lacks. If the text is a password, that would reveal two
// of its characters.
void redact_capture(config::Binder& binder, const Template& value, std::string_view written) {
  if (value.highest_capture() > 0) binder.redactor().add(concat('$', value.highest_capture()), written);
}

}  // namespace

Result<Template> Template::parse(std::string_view text) {
  if (std::ranges::any_of(text, [](char c) { return config::is_control(c) && c != '\t'; }))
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

std::string_view Template::expand(const Request& request, Use use) const {
  std::string_view whole;
  bool in_query = false;
  for (const Part& part : parts) {
    std::string_view value = part.variable != nullptr ? part.variable->get(request, part.text) : part.text;
    if (part.variable != nullptr && needs_encoding(*part.variable, use))
      value = percent_encode(value, in_query ? kQueryValueChars : kPathChars, request.arena());
    whole = whole.empty() ? value : request.arena().join({whole, value});
    in_query = in_query || value.find('?') != std::string_view::npos;
  }
  return trim(whole);
}

bool Template::uses(std::string_view variable_name) const {
  return std::ranges::any_of(parts, [variable_name](const Part& part) {
    return part.variable != nullptr && part.variable->name == variable_name;
  });
}

size_t Template::highest_capture() const {
  size_t highest = 0;
  for (const Part& part : parts) {
    if (part.variable == &capture_variable()) highest = std::max<size_t>(highest, part.text.front() - '0');
  }
  return highest;
}

config::Type<Template> template_type(const std::string& description,
                                     Result<Template> (*parse)(std::string_view)) {
  const auto parse_value = [parse](std::string_view value, std::string_view) { return parse(value); };
  return config::redacted(config::scalar<Template>(description, parse_value), redact_capture);
}

}  // namespace proxyd::request
