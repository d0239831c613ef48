#include "request/map.h"

#include <algorithm>

#include "request/request.h"

namespace proxyd::request {

std::vector<const Template*> Map::templates() const {
  std::vector<const Template*> all{&table_.from, &table_.otherwise};
  for (const auto& [key, value] : table_.exact) all.push_back(&value);
  for (const auto& [pattern, value] : table_.patterns) all.push_back(&value);
  return all;
}

void Map::summarise() {
  summary_ = {};
  size_t in_longest_value = 0;
  for (const Template* text : templates()) {
    size_t lookups = 0;
    for (const Template::Part& part : text->parts) {
      summary_.stage = std::max(summary_.stage, part.stage());
      summary_.differs_on_resend |= part.differs_on_resend();
      if (part.variable != nullptr) summary_.variable_names.insert(part.variable->name);
      if (!part.map) continue;
      const Summary& inner = part.map->summary();
      summary_.variable_names.insert(inner.variable_names.begin(), inner.variable_names.end());
      lookups += inner.lookups;
    }
    if (text != &table_.from) summary_.content = combine(summary_.content, text->content());
    if (text == &table_.from) summary_.lookups += std::exchange(lookups, 0);
    in_longest_value = std::max(in_longest_value, lookups);
  }
  summary_.lookups += in_longest_value;
}

const Template& Map::choose(const Request& request) const {
  const std::string_view key = table_.from.expand(request, Template::Use::raw);
  if (const auto found = table_.exact.find(key); found != table_.exact.end()) return found->second;
  for (const auto& [pattern, value] : table_.patterns) {
    if (request.groups.capture(pattern, key, table_.from.content(), request.arena())) return value;
  }
  return table_.otherwise;
}

}  // namespace proxyd::request
