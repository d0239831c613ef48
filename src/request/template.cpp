#include "request/template.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/wording.h"
#include "core/base/encoding.h"
#include "core/base/text.h"
#include "request/map.h"
#include "request/request.h"

namespace proxyd::request {
namespace {

constexpr CharSet kVariableCharacters = CharSet::alphanumerics_and("_");
// In braces, the name of a cookie or an argument may have more, as in ${cookie_connect.sid}.
constexpr CharSet kArgumentCharacters = CharSet::alphanumerics_and("_-.[]%");
constexpr CharSet kPathChars = CharSet::alphanumerics_and("-._~/:@!$&'()*+,;=");
// After a question mark, the other characters of a path would change the query's structure.
constexpr CharSet kQueryValueChars = CharSet::alphanumerics_and("-._~/:@!$'()*,");
// An argument is encoded already, but outside a query it must not start one.
constexpr CharSet kEncodedPathChars = CharSet::alphanumerics_and("-._~/:@!$&'()*+,;=%");
// A piece of a path is encoded already too, but inside a query it must stay one value.
constexpr CharSet kEncodedQueryValueChars = CharSet::alphanumerics_and("-._~/:@!$'()*,?%");

// `rest` follows a dollar sign.
std::string_view take_name(std::string_view& rest) {
  if (rest.starts_with('{') && rest.find('}') != std::string_view::npos)
    return take_until(rest, '}').substr(1);
  const std::string_view name =
      rest.substr(0, !rest.empty() && is_digit(rest.front()) ? 1 : kVariableCharacters.span(rest));
  rest.remove_prefix(name.size());
  return name;
}

Error unknown_variable(std::string_view name, const DefinedVariables& defined) {
  const std::string cause = concat("has an unknown variable", config::point_at(concat('$', name)));
  if (const std::string_view advice = config::advice_on_variable(name); !advice.empty())
    return Error{concat(cause, "; ", advice)};
  std::vector<std::string_view> names(defined.groups.begin(), defined.groups.end());
  for (const auto& [map_name, map] : defined.maps) names.push_back(map_name);
  for (const Variable& variable : variables()) {
    if (!variable.is_prefix() && variable.name != "http_host") names.push_back(variable.name);
  }
  const std::optional<std::string_view> guess = config::nearest(name, names);
  return Error{
      concat(cause, guess ? concat("; did you mean $", *guess, '?') : "; docs/routes.md lists them all")};
}

// A group may be named like a variable with a prefix, such as auth_token, but cannot hide a request's field.
Result<Template::Part> variable_named(std::string name, const DefinedVariables& defined) {
  if (name.empty()) return Error{"has a $ that starts no variable: write $$ for a dollar sign"};
  if (name.size() == 1 && is_digit(name[0]) && name[0] != '0')
    return Template::Part{&numbered_group_variable(), name};
  const auto exact = std::ranges::find(variables(), name, &Variable::name);
  if (exact != variables().end() && !exact->is_prefix()) return Template::Part{&*exact};
  if (const auto map = defined.maps.find(name); map != defined.maps.end())
    return Template::Part{.map = map->second};
  if (defined.groups.contains(name) && !name.starts_with("http_"))
    return Template::Part{&named_group_variable(), name};
  for (const Variable& variable : variables()) {
    if (!variable.is_prefix() || !name.starts_with(variable.name) || name.size() == variable.name.size())
      continue;
    if (!(variable.names_a_field() ? kVariableCharacters : kArgumentCharacters).contains_all(name)) break;
    if (variable.names_a_field()) std::ranges::replace(name, '_', '-');
    return Template::Part{&variable, name.substr(variable.name.size())};
  }
  return unknown_variable(name, defined);
}

void add_text(Template& whole, std::string_view text) {
  if (text.empty()) return;
  if (whole.parts.empty() || !whole.parts.back().is_text()) whole.parts.emplace_back();
  whole.parts.back().text += text;
}

// Builds the text of one template, with the values of its maps in their places.
class Expansion {
 public:
  Expansion(const Request& request, Template::Use use) : request_(request), use_(use) {}

  std::string_view text() const { return text_; }
  bool has_clients_query() const { return has_clients_query_; }

  void add(const Template::Part& part) {
    if (const Variable* variable = part.variable) {
      const std::string_view value = variable->get(request_, part.text);
      const Content content = variable->name.empty() ? content_of_group(part.text, value) : variable->content;
      has_clients_query_ |= content == Content::target || content == Content::query ||
                            (content == Content::target_piece && !in_query_ && value.find('?') != kNowhere);
      return append(escaped(value, content));
    }
    if (!part.map) return append(part.text);
    // The groups of a map's expression are visible only in its value.
    const Groups outer = request_.groups;
    for (const Template::Part& inner : part.map->choose(request_).parts) add(inner);
    request_.groups = outer;
  }

 private:
  using Content = Variable::Content;

  // No control character may pass, whatever the group is believed to have come from.
  Content content_of_group(std::string_view group, std::string_view value) const {
    const bool has_control =
        std::ranges::any_of(value, [](char c) { return config::is_control(c) && c != '\t'; });
    return has_control ? Content::decoded_path : request_.groups.content_of(group);
  }

  std::string_view escaped(std::string_view value, Content content) const {
    if (use_ == Template::Use::raw || (use_ == Template::Use::header && content != Content::decoded_path))
      return value;
    Arena& arena = request_.arena();
    switch (content) {
      case Content::safe:
      case Content::target:
      case Content::query: return value;
      case Content::target_piece:
        return in_query_ ? percent_encode(value, kEncodedQueryValueChars, arena) : value;
      case Content::query_value: return in_query_ ? value : percent_encode(value, kEncodedPathChars, arena);
      default: return percent_encode(value, in_query_ ? kQueryValueChars : kPathChars, arena);
    }
  }

  void append(std::string_view value) {
    text_ = text_.empty() ? value : request_.arena().join({text_, value});
    in_query_ = in_query_ || (use_ != Template::Use::raw && value.find('?') != kNowhere);
  }

  const Request& request_;
  Template::Use use_;
  std::string_view text_;
  bool in_query_ = false;
  bool has_clients_query_ = false;
};

}  // namespace

bool Template::Part::differs_on_resend() const {
  return map ? map->summary().differs_on_resend : variable != nullptr && variable->differs_on_resend;
}

config::Stage Template::Part::stage() const {
  if (map) return map->summary().stage;
  return variable != nullptr ? variable->stage : config::Stage::request;
}

std::string Template::Part::name() const {
  if (map) return map->name();
  std::string whole = concat(variable->name, text);
  if (variable->names_a_field()) std::ranges::replace(whole, '-', '_');
  return whole;
}

Result<Template> Template::parse(std::string_view text, const DefinedVariables& defined) {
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
    Result<Part> part = variable_named(lowercase(take_name(text)), defined);
    if (!part) return part.error();
    whole.parts.push_back(std::move(*part));
  }
  add_text(whole, text);
  return whole;
}

std::string_view Template::expand(const Request& request, Use use) const {
  Expansion expansion(request, use);
  for (const Part& part : parts) expansion.add(part);
  return use == Use::raw ? expansion.text() : trim(expansion.text());
}

Template::Url Template::expand_url(const Request& request) const {
  Expansion expansion(request, Use::url);
  for (const Part& part : parts) expansion.add(part);
  return {trim(expansion.text()), expansion.has_clients_query()};
}

std::string_view Template::raw_value(const Part& part, const Request& request) {
  Expansion expansion(request, Use::raw);
  expansion.add(part);
  return expansion.text();
}

bool Template::yields(const Request& request, std::string_view variable_name) const {
  return std::ranges::any_of(parts, [&](const Part& part) {
    if (!part.map) return part.variable != nullptr && part.variable->name == variable_name;
    const Groups outer = request.groups;
    const bool is_found = part.map->choose(request).yields(request, variable_name);
    request.groups = outer;
    return is_found;
  });
}

bool Template::uses(std::string_view variable_name) const {
  return std::ranges::any_of(parts, [variable_name](const Part& part) {
    return part.map ? part.map->summary().variable_names.contains(variable_name)
                    : part.variable != nullptr && part.variable->name == variable_name;
  });
}

size_t Template::highest_capture() const {
  size_t highest = 0;
  for (const Part& part : parts) {
    if (part.variable == &numbered_group_variable())
      highest = std::max<size_t>(highest, part.text.front() - '0');
  }
  return highest;
}

Variable::Content Template::content() const {
  Variable::Content all = Variable::Content::safe;
  for (const Part& part : parts) {
    if (!part.is_text()) all = combine(all, part.map ? part.map->summary().content : part.variable->content);
  }
  return all;
}

config::Stage Template::stage() const {
  config::Stage latest = config::Stage::request;
  for (const Part& part : parts) latest = std::max(latest, part.stage());
  return latest;
}

}  // namespace proxyd::request
