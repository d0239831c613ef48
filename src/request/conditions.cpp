#include "request/conditions.h"

#include <algorithm>
#include <functional>

#include "config/secrets.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "request/request.h"
#include "request/template_schema.h"

namespace proxyd::request {
namespace {

using config::Binder;
using config::Node;
using config::Pattern;

bool condition_holds(const Condition& condition, const Request& request) {
  const Request::ScratchScope scratch(request);
  return condition.accepts(condition.subject.expand(request, Template::Use::raw));
}

// The user knows the request's own credentials, but a map's come from the config.
std::string shown_value(const Condition& condition, const Request& request) {
  const std::string_view value = condition.subject.expand(request, Template::Use::raw);
  if (value.empty()) return "empty";
  const bool is_from_map = std::ranges::any_of(
      condition.subject.parts, [](const Template::Part& part) { return part.map != nullptr; });
  return is_from_map && config::is_credential(condition.subject_text, value) ? "set"
                                                                             : concat('"', value, '"');
}

bool all_implied(const Conditions::Alternative& given, const Conditions::Alternative& wanted) {
  return std::ranges::all_of(wanted, [&given](const Condition& goal) {
    return std::ranges::any_of(given, [&goal](const Condition& known) { return known.implies(goal); });
  });
}

// Each of these would be compared as plain text, and so never hold.
void check_plain_value(Binder& binder, const Node& node, const Condition& condition) {
  const std::string& text = node.as_written();
  if (condition.subject_text == "$remote_addr" && text.find('/') != kNowhere)
    binder.refuse(node, "is a range: write `client` in the route for that");
  if (text.starts_with("!=") || text.starts_with("!~"))
    binder.warn(node.at,
                "this value is plain text: for the opposite of a condition, write it under `unless`");
  if (text.starts_with('$') && !node.is_from_environment() &&
      parse_template(binder, text, config::Stage::request))
    binder.warn(node.at, "this value is plain text, since a condition's value takes no variables");
}

// Returns the value in words.
std::string read_wanted_value(Binder& binder, const Node& node, Condition& condition) {
  if (!binder.expect_scalar(node, "text, `~expression`, `true` or `false`")) return {};
  if (!node.is_quoted && config::is_word(node, "true")) {
    condition.accepts_any_text = true;
    return "set";
  }
  if (!node.is_quoted && config::is_word(node, "false")) {
    condition.values.emplace_back();
    return "empty";
  }
  // An unset variable would otherwise let in every request that lacks the secret.
  if (node.is_from_environment() && node.text.empty())
    binder.refuse(node, "is empty: write `false` if that is meant");
  if (!node.as_written().starts_with('~')) {
    check_plain_value(binder, node, condition);
    condition.values.push_back(node.text.substr(node.as_written().starts_with("\\~") ? 1 : 0));
    return concat('"', node.text, '"');
  }
  const Result<Pattern> pattern = Pattern::compile_marked(node.text);
  pattern ? condition.patterns.push_back(*pattern) : binder.refuse(node, pattern.error().message);
  return concat("a match for ", node.text);
}

Condition read_condition(Binder& binder, const config::Entry& entry) {
  Condition condition{.subject_text = entry.key};
  Result<Template> subject = parse_template(binder, entry.key, config::Stage::request);
  if (!subject) {
    binder.mistake(entry.at, concat(config::quote(entry.key), ' ', subject.error().message));
  } else if (const std::string advice = advice_on_cut_name(entry.key); !advice.empty()) {
    binder.mistake(entry.at, concat(config::quote(entry.key), ' ', advice));
  } else if (std::ranges::all_of(subject->parts, &Template::Part::is_text)) {
    binder.mistake(entry.at, concat(config::quote(entry.key),
                                    " is not a variable: write one such as $http_x_name or $arg_name"));
  } else {
    condition.subject = std::move(*subject);
    if (condition.subject.parts.size() == 1)
      condition.subject_text = concat('$', condition.subject.parts[0].name());
  }
  std::vector<std::string> words;
  for (const Node* item : items_of(*entry.value))
    words.push_back(read_wanted_value(binder, *item, condition));
  if (words.empty())
    binder.mistake(entry.at,
                   concat(config::quote(entry.key), " needs a value: `true` is any but the empty one"));
  condition.wanted_text = config::alternatives({words.begin(), words.end()});
  const auto is_secret = [&entry](const Node* item) {
    return config::is_credential(entry.key, item->text) && !config::has_only_references(item->as_written()) &&
           (item->is_quoted || !(is_word(*item, "true") || is_word(*item, "false")));
  };
  condition.shown_text =
      std::ranges::any_of(items_of(*entry.value), is_secret) ? "what the config has" : condition.wanted_text;
  std::ranges::sort(condition.values);
  return condition;
}

void read_conditions(Binder& binder, const Node& node, Conditions& conditions) {
  // An empty list has no alternative that could hold, and must not pass for no conditions.
  if (node.kind == Node::Kind::list && node.items.empty())
    binder.mistake(node.at, "this list is empty: leave it out");
  for (const Node* item : items_of(node)) {
    if (!binder.expect_map(*item)) continue;
    if (item->entries.empty()) {
      if (item != &node) binder.mistake(item->at, "this alternative has no conditions");
      continue;
    }
    Conditions::Alternative& alternative = conditions.alternatives.emplace_back();
    for (const config::Entry& entry : item->entries) alternative.push_back(read_condition(binder, entry));
  }
}

// Stands in for std::views::join, which Clang 14 cannot compile.
std::vector<std::reference_wrapper<const Condition>> flatten(
    const std::vector<Conditions::Alternative>& alternatives) {
  std::vector<std::reference_wrapper<const Condition>> all;
  for (const Conditions::Alternative& each : alternatives) all.insert(all.end(), each.begin(), each.end());
  return all;
}

}  // namespace

bool Condition::accepts(std::string_view value) const {
  return (accepts_any_text && !value.empty()) || std::ranges::binary_search(values, value, std::less<>()) ||
         std::ranges::any_of(patterns,
                             [value](const Pattern& pattern) { return pattern.is_found_in(value); });
}

// A group may have another value in each route.
bool Condition::implies(const Condition& other) const {
  if (subject_text != other.subject_text || subject.uses_groups()) return false;
  const auto is_covered = [&other](const Pattern& pattern) {
    return (other.accepts_any_text && !pattern.is_found_in("")) ||
           std::ranges::count(other.patterns, pattern.text(), &Pattern::text) > 0;
  };
  return (!accepts_any_text || other.accepts_any_text) && std::ranges::all_of(patterns, is_covered) &&
         std::ranges::all_of(values, [&other](const std::string& value) { return other.accepts(value); });
}

const Conditions::Alternative* Conditions::find_holding(const Request& request) const {
  for (const Alternative& alternative : alternatives) {
    if (std::ranges::all_of(alternative,
                            [&request](const Condition& each) { return condition_holds(each, request); }))
      return &alternative;
  }
  return nullptr;
}

bool Conditions::holds(const Request& request) const { return find_holding(request) != nullptr; }

void Conditions::capture(const Request& request) const {
  const Alternative* holding = find_holding(request);
  if (holding == nullptr) return;
  for (const Condition& condition : *holding) {
    if (condition.patterns.empty()) continue;
    // The value may be a map's own text, which a reload frees.
    const std::string_view value =
        request.arena().copy(condition.subject.expand(request, Template::Use::raw));
    for (const Pattern& pattern : condition.patterns) {
      if (request.groups.capture_names(pattern, value, condition.subject.content(), request.arena())) break;
    }
  }
}

bool Conditions::implies(const Conditions& other) const {
  return std::ranges::all_of(alternatives, [&other](const Alternative& given) {
    return std::ranges::any_of(other.alternatives,
                               [&given](const Alternative& wanted) { return all_implied(given, wanted); });
  });
}

std::string Conditions::explain(const Request& request) const {
  std::string text;
  if (const Alternative* holding = find_holding(request)) {
    for (const Condition& condition : *holding)
      text += concat(text.empty() ? "" : " and ", condition.subject_text, " is ", condition.shown_text);
    return text;
  }
  for (const Alternative& alternative : alternatives) {
    const Condition& failed = *std::ranges::find_if(
        alternative, [&request](const Condition& each) { return !condition_holds(each, request); });
    text += concat(text.empty() ? "" : ", and ", failed.subject_text, " is ", shown_value(failed, request),
                   ", not ", failed.shown_text);
  }
  return text;
}

bool Conditions::uses(std::string_view variable_name) const {
  return std::ranges::any_of(flatten(alternatives), [variable_name](const Condition& each) {
    return each.subject.uses(variable_name);
  });
}

bool Conditions::uses_groups() const {
  return std::ranges::any_of(flatten(alternatives),
                             [](const Condition& each) { return each.subject.uses_groups(); });
}

bool Conditions::has_named_groups() const {
  return std::ranges::any_of(flatten(alternatives), [](const Condition& condition) {
    return std::ranges::any_of(condition.patterns,
                               [](const Pattern& each) { return !each.named_groups().empty(); });
  });
}

size_t Conditions::highest_capture() const {
  size_t highest = 0;
  for (const Condition& condition : flatten(alternatives))
    highest = std::max(highest, condition.subject.highest_capture());
  return highest;
}

std::string Conditions::text() const {
  std::string text;
  for (const Condition& condition : flatten(alternatives))
    text += concat(condition.subject_text, ' ', condition.wanted_text, ';');
  return text;
}

config::Type<Conditions> conditions_type() {
  return {{"map from a variable to its values, or a list of such maps"}, read_conditions};
}

}  // namespace proxyd::request
