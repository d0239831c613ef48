#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/units.h"

// The parsed form of a config, before the schema is applied. Aliases, merges and ${env:…} are already
// resolved.
namespace proxyd::config {

inline constexpr size_t kMaxFileBytes = 16 * kMiB;

// Bounds on a tree, with every alias counted as a copy.
inline constexpr size_t kMaxDepth = 64;
inline constexpr size_t kMaxNodes = 1'000'000;
inline constexpr size_t kMaxTextBytes = 32 * kMiB;

struct Position {
  uint32_t source = 0;  // from Report::add_file() or add_flag()
  uint32_t line = 0;    // from 1; 0 stands for the source as a whole
  uint32_t column = 0;  // in bytes, from 1

  auto operator<=>(const Position&) const = default;
};

struct Node;
// Nodes never change, so an alias shares its anchor's.
using NodePtr = std::shared_ptr<const Node>;

struct Entry {
  std::string key;
  Position at;  // of the key
  NodePtr value;
};

struct Node {
  // A `faulty` value could not be read, and `text` says why. The code that uses the value reports that, since
  // it knows the key.
  enum class Kind : uint8_t { null, scalar, list, map, faulty };

  Kind kind = Kind::null;
  bool is_quoted = false;  // a condition tells `true` from "true"
  Position at;
  std::string text;
  std::vector<NodePtr> items;
  std::vector<Entry> entries;
  std::string written;  // a scalar's text before ${env:…} was replaced; empty if it has none

  // If this is true, `text` may be a secret, and no message may show any of it.
  bool is_from_environment() const { return !written.empty(); }
  const std::string& as_written() const { return is_from_environment() ? written : text; }
  const Node* find(std::string_view key) const;
  // Adds the key to a map, or replaces its value.
  void set(std::string_view key, NodePtr value);
};

NodePtr make_scalar(std::string text, Position at);
NodePtr make_list(std::vector<NodePtr> items, Position at);
NodePtr make_map(std::string_view key, NodePtr value);

// Reads a node as a list: a missing value is an empty list, and a single value is a list of one.
std::vector<const Node*> items_of(const Node& node);

}  // namespace proxyd::config
