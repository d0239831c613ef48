#include "request/map_schema.h"

#include <algorithm>
#include <unordered_map>

#include "config/wording.h"
#include "core/base/text.h"
#include "request/map.h"
#include "request/template_schema.h"

namespace proxyd::request {
namespace {

using namespace config;

constexpr CharSet kMapNameCharacters = CharSet::alphanumerics_and("_");
// These bound the stack and the time that one variable can take.
constexpr size_t kDeepestMaps = 32;
constexpr size_t kMostLookups = 1000;

// No value means an empty one.
void read_map_value(Binder& binder, const Node& node, Template& value) {
  if (node.kind != Node::Kind::null) template_type(Stage::response).read(binder, node, value);
}

void read_map_values(Binder& binder, const Node& node, Map::Table& table) {
  if (!binder.expect_map(node)) return;
  for (const Entry& entry : node.entries) {
    if (entry.key == "default")
      binder.warn(entry.at,
                  "here, `default` is a value like any other: for all other values, put it beside `values`");
    if (entry.key.starts_with('~')) {
      Template value;
      if (const auto pattern = read_pattern_and_value(binder, entry, value))
        table.patterns.emplace_back(*pattern, std::move(value));
    } else {
      read_map_value(binder, *entry.value,
                     table.exact[entry.key.substr(entry.key.starts_with("\\~") ? 1 : 0)]);
    }
  }
}

Type<Map::Table> table_type() {
  Type<Map::Table> type = section<Map::Table>({
      {"from", &Map::Table::from, template_type(Stage::response), Default::required(),
       "The value to look up."},
      {"default", &Map::Table::otherwise, Type<Template>{{"text with variables"}, read_map_value}, "\"\"",
       "The map's value when no key matches."},
  });
  auto keys = std::make_shared<Section>(*type.shape.section);
  keys->keys.insert(
      keys->keys.begin() + 1,
      {"values",
       {"map from text or `~expression` to text with variables"},
       Default::required(),
       "The map's values. A key that equals `from` wins, and then the first expression that is found in it.",
       [](Binder& binder, const Node& node, void* table) {
         read_map_values(binder, node, *static_cast<Map::Table*>(table));
       }});
  return {{"section", keys},
          [keys](Binder& binder, const Node& node, Map::Table& table) { binder.bind(*keys, node, &table); }};
}

std::string_view objection_to_map_name(const std::string& name, const DefinedVariables& defined) {
  if (name.empty() || is_digit(name.front()) || !kMapNameCharacters.contains_all(name))
    return "use letters, digits and _, with no $ and no digit first";
  if (defined.maps.contains(name)) return "another map has that name, apart from letter case";
  if (defined.groups.contains(name)) return "a group of a regular expression has that name";
  const bool is_taken = std::ranges::any_of(variables(), [&name](const Variable& variable) {
    return variable.name == name || (variable.name == "http_" && name.starts_with(variable.name));
  });
  return is_taken ? "proxyd has a variable with that name" : "";
}

// Summarises each map after those that it uses. A map that cannot be evaluated is reported and emptied, which
// also breaks any cycle of ownership.
class MapChecker {
 public:
  explicit MapChecker(Binder& binder) : binder_(binder) {}

  void add(Map& map, Position at) { entries_[&map] = {&map, at}; }

  void check(const Map& map) {
    MapEntry& entry = entries_.at(&map);
    if (entry.is_checked) return;
    path_.push_back(&map);
    const std::string objection = check_inner_maps(map);
    path_.pop_back();
    entry.is_checked = true;
    entry.map->summarise();
    if (!objection.empty()) return refuse(entry, objection);
    if (map.summary().lookups > kMostLookups)
      refuse(entry, concat("one use of this map needs over ", kMostLookups, " lookups"));
  }

 private:
  struct MapEntry {
    Map* map = nullptr;
    Position at;
    bool is_checked = false;
  };

  std::string check_inner_maps(const Map& map) {
    for (const Template* text : map.templates()) {
      for (const Template::Part& part : text->parts) {
        if (!part.map) continue;
        if (std::ranges::count(path_, part.map.get()) > 0) return describe_cycle(*part.map);
        if (path_.size() == kDeepestMaps)
          return concat("maps may use each other only ", kDeepestMaps, " deep");
        check(*part.map);
      }
    }
    return {};
  }

  std::string describe_cycle(const Map& first) const {
    std::string text = "these maps form a cycle: ";
    for (auto map = std::ranges::find(path_, &first); map != path_.end(); ++map)
      text += concat('$', (*map)->name(), " uses ");
    return concat(text, '$', first.name());
  }

  void refuse(const MapEntry& entry, std::string_view cause) {
    const Binder::Scope scope(binder_, entry.map->name());
    binder_.mistake(entry.at, cause);
    entry.map->define({});
    entry.map->summarise();
  }

  Binder& binder_;
  std::unordered_map<const Map*, MapEntry> entries_;
  std::vector<const Map*> path_;
};

void read_maps(Binder& binder, const Node& node, const Type<Map::Table>& type) {
  if (!binder.expect_map(node)) return;
  auto& defined = binder.state().edit<DefinedVariables>();
  std::vector<std::pair<const Entry*, Map*>> maps;
  MapChecker checker(binder);
  for (const Entry& entry : node.entries) {
    const std::string name = lowercase(entry.key);
    if (const std::string_view objection = objection_to_map_name(name, defined); !objection.empty()) {
      binder.mistake(entry.at, concat(quote(entry.key), " cannot be a map's name: ", objection));
      continue;
    }
    maps.emplace_back(&entry, (defined.maps[name] = std::make_shared<Map>(name)).get());
    checker.add(*maps.back().second, entry.at);
  }
  for (const auto& [entry, map] : maps) {
    const Binder::Scope scope(binder, entry->key);
    Map::Table table;
    type.read(binder, *entry->value, table);
    map->define(std::move(table));
  }
  for (const auto& [entry, map] : maps) checker.check(*map);
}

}  // namespace

// Each template owns the maps that it uses, so the config stores nothing else.
Type<Extensions> maps_type() {
  const Type<Map::Table> table = table_type();
  return {{"map by name", table.shape.section, ".NAME"},
          [table](Binder& binder, const Node& node, Extensions& /*settings*/) {
            read_maps(binder, node, table);
          }};
}

}  // namespace proxyd::request
