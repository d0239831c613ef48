#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "config/load.h"
#include "handlers/modules.h"
#include "support/holds.h"

namespace proxyd::config {

using handlers::schema;
using test::holds;

inline const std::string kPath = "/etc/site/c.yaml";
// A valid config of two lines, with no key that a test would want to set.
inline const std::string kSmallest = "listeners: [':8080']\nroutes: [{backend: '127.0.0.1:8000'}]\n";

// Loads the text and passes it through the wire form, so that every test of a value also shows that workers
// get it.
inline Config accepted(const std::string& text, const Flags& flags = {}) {
  const Result<Loaded> loaded = load_text(schema(), text, kPath, flags);
  if (!loaded) throw std::runtime_error(loaded.error().message);
  const Result<Config> config = from_wire(schema(), loaded->wire);
  if (!config) throw std::runtime_error(config.error().message);
  return *config;
}

template <class T>
std::string message_of(const Result<T>& result) {
  return result ? "(accepted)" : result.error().message;
}

inline std::string refusal(const std::string& text) { return message_of(load_text(schema(), text, kPath)); }

inline std::string utf16(std::u16string_view units, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : units) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

// Sets an environment variable until the end of the scope. A null value unsets it.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    assign(value);
  }
  ~ScopedVariable() { assign(old_ ? old_->c_str() : nullptr); }

 private:
  void assign(const char* value) { value != nullptr ? ::setenv(name_, value, 1) : ::unsetenv(name_); }

  const char* name_;
  std::optional<std::string> old_;
};

class ScratchFolder {
 public:
  ScratchFolder() {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string write(const std::string& text) const {
    std::ofstream(path_ + "/c.yaml", std::ios::binary) << text;
    return path_ + "/c.yaml";
  }

 private:
  std::string path_ = "/tmp/proxyd-config-XXXXXX";
};

}  // namespace proxyd::config
