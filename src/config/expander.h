#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "config/binder.h"

namespace proxyd::config {

// Watches a Binder, and builds the tree that it has in effect read: each section is a map, with its shorthand
// written out and its defaults filled in. So `proxyd -T` needs to know no key.
class Expander {
 public:
  // A mistake or a warning.
  using Complaint = std::pair<Position, std::string>;

  // The binder calls these four.
  void begin_section(const Section& section, const Node& node);
  void add_key(const Key& key, const Node& value, bool is_default);
  void end_section();
  void note_complaint(Position at, std::string_view cause) { complaints_.emplace(at, cause); }

  // The whole config, once it has been bound.
  NodePtr result() const { return result_; }
  const std::set<Complaint>& complaints() const { return complaints_; }
  // Whether the schema has supplied this entry of the result. Each such entry has a position of its own.
  static bool is_default(const Entry& entry);

 private:
  // The sections that were bound while one key was read.
  struct Inner {
    std::unordered_map<const Node*, NodePtr> by_node;
    const Section* last_section = nullptr;
    NodePtr last;
  };
  // A section that is being bound.
  struct Open {
    const Section* section = nullptr;
    const Node* node = nullptr;
    Node map;
    Inner inner;
  };

  static NodePtr expand(const Node& node, const Inner& inner);

  std::vector<Open> open_;
  NodePtr result_;
  uint32_t defaults_ = 0;
  std::set<Complaint> complaints_;
};

}  // namespace proxyd::config
