#pragma once

#include <cstdint>
#include <string>

#include "core/base/units.h"

namespace proxyd::config {

enum class LogFormat : uint8_t { combined, json };
enum class LogLevel : uint8_t { debug, info, warn, error };

struct LogTarget {
  enum class Kind : uint8_t { off, standard_output, standard_error, file };
  Kind kind = Kind::off;
  std::string path;  // absolute
  bool operator==(const LogTarget&) const = default;
};

struct Log {
  LogTarget access;
  LogFormat format{};
  LogTarget error;
  LogLevel level{};
  Duration slow_callback{};
};

}  // namespace proxyd::config
