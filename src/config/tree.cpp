#include "config/tree.h"

namespace proxyd::config {

const Node* Node::find(std::string_view key) const {
  for (const Entry& entry : entries) {
    if (entry.key == key) return entry.value.get();
  }
  return nullptr;
}

void Node::set(std::string_view key, NodePtr value) {
  std::erase_if(entries, [key](const Entry& entry) { return entry.key == key; });
  const Position value_at = value->at;
  entries.push_back({std::string(key), value_at, std::move(value)});
}

NodePtr make_scalar(std::string text, Position at) {
  return std::make_shared<Node>(Node{.kind = Node::Kind::scalar, .at = at, .text = std::move(text)});
}

NodePtr make_list(std::vector<NodePtr> items, Position at) {
  return std::make_shared<Node>(Node{.kind = Node::Kind::list, .at = at, .items = std::move(items)});
}

NodePtr make_map(std::string_view key, NodePtr value) {
  Node map{.kind = Node::Kind::map, .at = value->at};
  map.set(key, std::move(value));
  return std::make_shared<Node>(std::move(map));
}

std::vector<const Node*> items_of(const Node& node) {
  if (node.kind == Node::Kind::null) return {};
  if (node.kind != Node::Kind::list) return {&node};
  std::vector<const Node*> items;
  items.reserve(node.items.size());
  for (const NodePtr& item : node.items) items.push_back(item.get());
  return items;
}

}  // namespace proxyd::config
