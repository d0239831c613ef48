#include "handlers/headers/header_changes.h"

namespace proxyd::headers {
namespace {

void remove_fields(http::Fields& fields, const std::vector<HeaderValue>& rules) {
  for (const HeaderValue& rule : rules) remove_field(fields, rule.name);
}

void add_fields(http::Fields& fields, const std::vector<HeaderValue>& rules,
                const request::Request& request) {
  for (const HeaderValue& rule : rules) {
    const std::string_view value = rule.value.expand(request, request::Template::Use::header);
    if (!value.empty()) fields.add(rule.name, value);
  }
}

}  // namespace

void remove_field(http::Fields& fields, std::string_view name) {
  fields.remove_if([name](const http::Field& field) { return http::names_look_alike(field.name, name); });
}

void apply_rules(const HeaderRules& rules, const request::Request& request, bool is_success,
                 http::Fields& fields) {
  drop_removed_fields(rules, fields);
  remove_fields(fields, rules.set);
  add_fields(fields, rules.set, request);
  add_fields(fields, rules.add, request);
  if (!is_success) return;
  remove_fields(fields, rules.on_success);
  add_fields(fields, rules.on_success, request);
}

void drop_removed_and_set_fields(const HeaderRules& rules, http::Fields& fields) {
  drop_removed_fields(rules, fields);
  remove_fields(fields, rules.set);
  remove_fields(fields, rules.on_success);
}

void drop_removed_fields(const HeaderRules& rules, http::Fields& fields) {
  for (const std::string& name : rules.remove) remove_field(fields, name);
}

}  // namespace proxyd::headers
