#include "request/routing/header_changes.h"

#include "protocol/http/target.h"

namespace proxyd::routing {
namespace {

// Under any spelling, or a client could forge a field that the operator sets.
void remove(http::Fields& fields, std::string_view name) {
  fields.remove_if([name](const http::Field& field) { return http::names_look_alike(field.name, name); });
}

// These return the next values.
const std::string_view* add(http::Fields& fields, const std::vector<config::HeaderValue>& rules,
                            const std::string_view* value) {
  for (const config::HeaderValue& rule : rules) {
    if (!value->empty()) fields.add(rule.name, *value);
    ++value;
  }
  return value;
}

const std::string_view* set(http::Fields& fields, const std::vector<config::HeaderValue>& rules,
                            const std::string_view* value) {
  for (const config::HeaderValue& rule : rules) remove(fields, rule.name);
  return add(fields, rules, value);
}

}  // namespace

HeaderChanges::HeaderChanges(const config::HeaderRules& rules, const Facts& facts) {
  if (rules.empty()) return;
  const size_t count = rules.set.size() + rules.add.size() + rules.on_success.size();
  auto* value = reinterpret_cast<std::string_view*>(
      facts.request.fields.arena().allocate(count * sizeof(std::string_view)));
  has_rules_ = true;
  rules_ = &rules;
  values_ = value;
  for (const auto* list : {&rules.set, &rules.add, &rules.on_success}) {
    for (const config::HeaderValue& rule : *list)
      new (value++) std::string_view(expand(rule.value, facts, Use::header));
  }
}

const http::RequestHead& HeaderChanges::applied_to(const http::RequestHead& request) const {
  if (rules_ == nullptr) return request;
  static_assert(std::is_trivially_destructible_v<http::RequestHead>);
  Arena& arena = request.fields.arena();
  http::RequestHead& changed = *new (arena.allocate(sizeof(http::RequestHead))) http::RequestHead(arena);
  changed.method = request.method;
  changed.target = request.target;
  changed.authority = request.authority;
  changed.framing = request.framing;
  changed.accepts_trailers = request.accepts_trailers;
  changed.fields.reserve(request.fields.size() + rules_->set.size() + rules_->add.size());
  for (const http::Field& field : request.fields) changed.fields.add(field);
  apply(changed.fields, false);
  const std::string_view host = changed.fields.value_of(http::FieldId::host);
  if (http::is_valid_authority(host)) changed.authority = host;
  changed.fields.remove(http::FieldId::host);
  return changed;
}

void HeaderChanges::apply_to(http::ResponseHead& response) const {
  if (rules_ == nullptr) return;
  if (!response.is_interim()) return apply(response.fields, response.status < 400);
  hide_ruled(response.fields);
}

const http::Fields& HeaderChanges::screened(const http::Fields& trailers) const {
  if (trailers.empty() || !has_rules_) return trailers;
  if (rules_ == nullptr) return http::no_fields();
  http::Fields& kept = trailers.copy_in_arena();
  hide_ruled(kept);
  return kept;
}

void HeaderChanges::hide_ruled(http::Fields& fields) const {
  for (const std::string& name : rules_->remove) remove(fields, name);
  for (const auto* list : {&rules_->set, &rules_->on_success}) {
    for (const config::HeaderValue& rule : *list) remove(fields, rule.name);
  }
}

void HeaderChanges::apply(http::Fields& fields, bool is_success) const {
  for (const std::string& name : rules_->remove) remove(fields, name);
  const std::string_view* rest = add(fields, rules_->add, set(fields, rules_->set, values_));
  if (is_success) set(fields, rules_->on_success, rest);
}

}  // namespace proxyd::routing
