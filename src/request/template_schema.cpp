#include "request/template_schema.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::request {
namespace {

using config::Binder;
using config::Node;
using config::Stage;

void read_template(Binder& binder, const Node& node, Stage stage, Template& value) {
  if (!binder.expect_scalar(node, "text with variables")) return;
  Result<Template> parsed = parse_template(binder, node.text, stage);
  if (!parsed) return binder.refuse(node, parsed.error().message);
  value = std::move(*parsed);
  if (const std::string advice = advice_on_cut_name(node.as_written()); !advice.empty())
    binder.warn(node.at, concat(config::quote(node.as_written()), ' ', advice));
  // A later error message may name a $N that the route lacks. If the text is a password, that would reveal
  // two of its characters.
  if (node.is_from_environment() && value.highest_capture() > 0)
    binder.redactor().add(concat('$', value.highest_capture()), node.written);
}

config::TemplatePtr read_shared_template(Binder& binder, const Node& node, Stage stage) {
  auto value = std::make_shared<Template>();
  read_template(binder, node, stage, *value);
  return value;
}

}  // namespace

void begin_templates(Binder& binder) {
  binder.state().edit<config::TemplateReader>().read = read_shared_template;
}

std::string define_groups(const config::Pattern& pattern, DefinedVariables& defined) {
  std::string objection;
  for (const auto& [name, number] : pattern.named_groups()) {
    if (static_cast<size_t>(number) > std::tuple_size_v<config::Captures>) {
      objection =
          "names a group after its ninth, which is not captured: write (?:...) for groups that are not "
          "needed";
    } else if (std::ranges::count(variables(), lowercase(name), &Variable::name) > 0) {
      objection = "names a group like one of proxyd's own variables, which wins: choose another name";
    } else {
      defined.groups.insert(lowercase(name));
    }
  }
  return objection;
}

std::string advice_on_cut_name(std::string_view text) {
  constexpr CharSet kWholeName = CharSet::alphanumerics_and("_-.");
  const bool is_field =
      starts_with_ignoring_case(text, "$http_") || starts_with_ignoring_case(text, "$auth_");
  if ((!is_field && !starts_with_ignoring_case(text, "$cookie_") &&
       !starts_with_ignoring_case(text, "$arg_")) ||
      !kWholeName.contains_all(text.substr(1)) || text.find_first_of("-.") == kNowhere)
    return {};
  // Few headers have a dot in their names, and whoever has written _ for one hyphen knows the rule.
  if (is_field && (text.find('.') != kNowhere || std::ranges::count(text, '_') > 1)) return {};
  const size_t end = text.find_first_of("-.");
  return concat("is a variable with a shorter name, followed by text: ",
                is_field ? "write _ for each - of a header's name"
                         : concat("write ${", text.substr(1), "} for the whole name"),
                ", or ${", text.substr(1, end - 1), '}', text.substr(end), " if you mean that");
}

Result<Template> parse_template(Binder& binder, std::string_view text, Stage stage) {
  Result<Template> parsed = Template::parse(text, binder.state().get<DefinedVariables>());
  if (!parsed) return parsed;
  for (const Template::Part& part : parsed->parts) {
    if (part.stage() == Stage::response && stage != Stage::response)
      return Error{concat("has a variable that has no value until the response",
                          config::point_at(concat('$', part.name())))};
  }
  if (parsed->uses("sent_http_")) binder.config().extensions.edit<KeptHeads>().sent = true;
  if (parsed->uses("upstream_http_")) binder.config().extensions.edit<KeptHeads>().from_backend = true;
  return parsed;
}

std::optional<config::Pattern> read_pattern_and_value(Binder& binder, const config::Entry& entry,
                                                      Template& value) {
  const Result<config::Pattern> pattern = config::Pattern::compile_marked(entry.key);
  auto& defined = binder.state().edit<DefinedVariables>();
  const auto outer_groups = defined.groups;
  const std::string error = pattern ? define_groups(*pattern, defined) : pattern.error().message;
  if (!error.empty()) binder.mistake(entry.at, concat(config::quote(entry.key), ' ', error));
  if (!pattern) return std::nullopt;
  if (entry.value->kind != Node::Kind::null) read_template(binder, *entry.value, Stage::response, value);
  defined.groups = outer_groups;
  if (value.highest_capture() > pattern->capture_count())
    binder.mistake(entry.value->at,
                   concat("this value uses $", value.highest_capture(), ", but its key has fewer groups"));
  return *pattern;
}

config::Type<Template> template_type(Stage stage) {
  return {{"text with variables"}, [stage](Binder& binder, const Node& node, Template& value) {
            read_template(binder, node, stage, value);
          }};
}

config::Type<Template> target_type(Stage stage) {
  return {{"a path, with variables"}, [stage](Binder& binder, const Node& node, Template& value) {
            if (node.kind == Node::Kind::scalar && !node.text.starts_with('/') && !node.text.starts_with('$'))
              return binder.refuse(node, "must start with /");
            read_template(binder, node, stage, value);
          }};
}

}  // namespace proxyd::request
