#include "config/expander.h"

#include <algorithm>

namespace proxyd::config {
namespace {

// No file has a position in this column.
constexpr uint32_t kColumnOfDefaults = UINT32_MAX;

// A route's options come from `route_defaults`, and the defaults of its actions only say what it is not.
bool inherits_keys(const Section& section) {
  return std::ranges::any_of(section.keys, &Key::is_listed_elsewhere);
}

}  // namespace

bool Expander::is_default(const Entry& entry) { return entry.at.column == kColumnOfDefaults; }

void Expander::begin_section(const Section& section, const Node& node) {
  open_.push_back({&section, &node, {.kind = Node::Kind::map, .at = node.at}});
}

void Expander::add_key(const Key& key, const Node& value, bool is_default) {
  Open& open = open_.back();
  const Inner inner = std::exchange(open.inner, {});
  if (is_default && inherits_keys(*open.section)) return;
  const bool was_section = inner.last && inner.last_section == key.shape.section.get();
  // A type may bind a node of its own making, as when `true` stands for a section's defaults.
  const bool is_bare = value.kind == Node::Kind::scalar || value.kind == Node::Kind::null;
  const bool is_stand_in = was_section && is_bare && !value.is_from_environment();
  Node expanded = *(is_stand_in ? inner.last : expand(value, inner));
  if (was_section && key.shape.step == "[]" && expanded.kind == Node::Kind::map)
    expanded = *make_list({std::make_shared<Node>(std::move(expanded))}, value.at);
  if (is_default) expanded.at = {.line = ++defaults_, .column = kColumnOfDefaults};
  const Position at = is_default ? expanded.at : Position();
  open.map.entries.push_back({std::string(key.name), at, std::make_shared<Node>(std::move(expanded))});
}

void Expander::end_section() {
  Open done = std::move(open_.back());
  open_.pop_back();
  NodePtr map = std::make_shared<Node>(std::move(done.map));
  if (open_.empty()) {
    result_ = std::move(map);
    return;
  }
  Inner& inner = open_.back().inner;
  inner.last_section = done.section;
  inner.by_node[done.node] = inner.last = std::move(map);
}

NodePtr Expander::expand(const Node& node, const Inner& inner) {
  if (const auto found = inner.by_node.find(&node); found != inner.by_node.end()) return found->second;
  auto copy = std::make_shared<Node>(node);
  if (inner.by_node.empty()) return copy;
  for (NodePtr& item : copy->items) item = expand(*item, inner);
  for (Entry& entry : copy->entries) entry.value = expand(*entry.value, inner);
  return copy;
}

}  // namespace proxyd::config
