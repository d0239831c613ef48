#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace proxyd::config {

// Knows how messages spell the values that a config took from the environment, and puts the text as written
// in their place. So code that opens a path or binds an address need not know where that came from.
class Redactor {
 public:
  // It is replaced only where it is not part of a longer name.
  void add(std::string spelling, std::string_view written);
  // For a name that could also be a word of the message.
  void add_quoted(std::string_view name, std::string_view written);
  // With the folders above it, other than those that `written` or the config's own `folder` shows anyway.
  void add_path(const std::string& path, std::string_view written, std::string_view folder);

  std::string redact(std::string_view message) const;
  Error redact(const Error& error) const { return {redact(error.message), error.code}; }

 private:
  struct Replacement {
    std::string text;
    bool is_ancestor = false;  // of a path; other paths under it are left alone
  };
  using Replacements = std::map<std::string, Replacement, std::less<>>;

  const Replacements::value_type* longest_at_start(std::string_view text) const;

  Replacements replacements_;  // by spelling
};

}  // namespace proxyd::config
