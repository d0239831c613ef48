#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace proxyd::config {

// Replaces values that came from the environment with the config's own text, such as ${env:NAME}, in
// messages. So code that opens a path or binds an address need not know where the value came from.
class Redactor {
 public:
  // `spelling` is replaced only where it is not part of a longer name.
  void add(std::string spelling, std::string_view written);
  // Replaces `name` only inside quotes, since it could also be an ordinary word of the message.
  void add_quoted(std::string_view name, std::string_view written);
  // Also replaces the path's parent folders, except any that `written` or the config's `folder` already
  // reveals.
  void add_path(const std::string& path, std::string_view written, std::string_view folder);

  std::string redact(std::string_view message) const;
  Error redact(const Error& error) const { return {redact(error.message), error.code}; }

 private:
  struct Replacement {
    std::string text;
    bool is_ancestor = false;  // a parent folder; other paths under it are not replaced
  };
  using Replacements = std::map<std::string, Replacement, std::less<>>;

  const Replacements::value_type* longest_at_start(std::string_view text) const;

  Replacements replacements_;  // by spelling
};

}  // namespace proxyd::config
