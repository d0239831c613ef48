#pragma once

#include <string_view>

#include "config/tree.h"

namespace proxyd::config {

struct HiddenSecrets {
  NodePtr tree;
  size_t count = 0;
};

// Replaces the credentials that are written in a config with hidden-1, hidden-2 and so on. Equal secrets get
// equal numbers, so the result is as valid as the original. It changes only Node::as_written().
HiddenSecrets hide_secrets(const Node& root);

// `name` is that of a header or an argument, or text with variables.
bool suggests_credential(std::string_view name);
// `name` is a header or a variable, and `value` is what a rule gives it or compares it with.
bool is_credential(std::string_view name, std::string_view value);
// True if the text says only where a secret comes from, as "Bearer ${env:TOKEN}" does.
bool has_only_references(std::string_view text);

}  // namespace proxyd::config
