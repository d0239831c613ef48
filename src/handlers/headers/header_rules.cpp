#include "handlers/headers/header_rules.h"

#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/fields.h"

namespace proxyd::headers {
namespace {

using namespace config;

enum class MayBeHost : bool { no, yes };

// Returns why a rule may not change this field, or an empty string if it may.
std::string_view name_error(std::string_view name, MayBeHost may_be_host) {
  if (name.empty() || !http::kTokenChars.contains_all(name)) return "is not a header's name";
  const http::FieldId id = http::identify(name);
  if (id == http::FieldId::host)
    return may_be_host == MayBeHost::yes ? "" : "can only be changed by request_headers.set";
  return http::is_connection_field(id)
             ? "belongs to one connection: proxyd writes it itself, for WebSockets too"
             : "";
}

Type<std::vector<std::string>> names() {
  return list_of(scalar<std::string>(
      "a header's name", [](std::string_view name, std::string_view) -> Result<std::string> {
        if (const std::string_view error = name_error(name, MayBeHost::no); !error.empty())
          return Error{std::string(error)};
        return std::string(name);
      }));
}

Type<std::vector<HeaderValue>> values(MayBeHost may_be_host, Stage stage) {
  return {{"map from a name to text with variables, or a list of such"},
          [may_be_host, stage](Binder& binder, const Node& node, std::vector<HeaderValue>& list) {
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) {
              const std::string_view error = name_error(entry.key, may_be_host);
              if (!error.empty()) binder.mistake(entry.at, concat(quote(entry.key), ' ', error));
              if (entry.value->kind == Node::Kind::null) binder.expect_scalar(*entry.value, "text");
              for (const Node* item : items_of(*entry.value)) {
                request::template_type(stage).read(binder, *item,
                                                   list.emplace_back(HeaderValue{entry.key}).value);
              }
            }
          }};
}

void drop(std::vector<HeaderValue>& values, std::string_view name) {
  std::erase_if(values, [name](const HeaderValue& value) { return equals_ignoring_case(value.name, name); });
}

void replace_by_name(std::vector<HeaderValue>& inherited, const std::vector<HeaderValue>& own) {
  for (const HeaderValue& value : own) drop(inherited, value.name);
  inherited.insert(inherited.end(), own.begin(), own.end());
}

// A route that removes or sets a field overrides every inherited rule for that field.
void merge(HeaderRules& rules, const HeaderRules& own) {
  std::vector<std::string> overridden = own.remove;
  for (const HeaderValue& value : own.set) overridden.push_back(value.name);
  for (const std::string& name : overridden) {
    for (auto* list : {&rules.set, &rules.add, &rules.on_success}) drop(*list, name);
  }
  rules.remove.insert(rules.remove.end(), own.remove.begin(), own.remove.end());
  replace_by_name(rules.set, own.set);
  replace_by_name(rules.add, own.add);
  replace_by_name(rules.on_success, own.on_success);
}

Type<HeaderRules> header_rules(MayBeHost may_set_host, Stage stage, std::vector<Row<HeaderRules>> more) {
  std::vector<Row<HeaderRules>> rows{
      {"remove", &HeaderRules::remove, names(), "[]", "The headers to remove."},
      {"set", &HeaderRules::set, values(may_set_host, stage), "{}",
       "The headers to set, replacing any with the same name. A header whose value is empty is not sent."},
      {"add", &HeaderRules::add, values(MayBeHost::no, stage), "{}",
       "The headers to add, keeping any with the same name."},
  };
  rows.insert(rows.end(), more.begin(), more.end());
  const Type<HeaderRules> type = section(rows);
  return {type.shape, [type](Binder& binder, const Node& node, HeaderRules& rules) {
            HeaderRules own;
            type.read(binder, node, own);
            merge(rules, own);
          }};
}

}  // namespace

Type<HeaderRules> request_header_rules() { return header_rules(MayBeHost::yes, Stage::authenticated, {}); }

Type<HeaderRules> response_header_rules() {
  return header_rules(MayBeHost::no, Stage::response,
                      {{"on_success", &HeaderRules::on_success, values(MayBeHost::no, Stage::response), "{}",
                        "The headers to set, as with `set`, but only when the status is below 400."}});
}

}  // namespace proxyd::headers
