#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/template_reference.h"
#include "core/base/units.h"

namespace proxyd::config {

// Each takes a descriptor in every worker.
inline constexpr size_t kMostRouteLogs = 256;
// Any format that the schema accepts fits in one atomic write to a pipe, if its values are cut to this size.
inline constexpr size_t kShortestLogValue = 16;

enum class LogLevel : uint8_t { debug, info, warn, error };

struct LogFormat {
  enum class Kind : uint8_t { combined, json, text_template, json_template };
  struct Field {
    std::string name;
    TemplatePtr value;
  };

  Kind kind = Kind::combined;
  std::vector<Field> fields;  // a text template is one field with no name
};

struct LogTarget {
  enum class Kind : uint8_t { off, standard_output, standard_error, file };

  // The path, or the word that a config has for a target that is not a file.
  std::string_view name() const;
  bool operator==(const LogTarget&) const = default;

  Kind kind = Kind::off;
  std::string path;  // absolute
};

using SharedLogTarget = std::shared_ptr<const LogTarget>;

// How a route's access log differs from the main one.
struct RouteLog {
  SharedLogTarget target;           // one of Log::route_targets, or null for `log.access`
  std::optional<LogFormat> format;  // none: `log.format`
};

struct Log {
  LogTarget access;
  LogFormat format;
  LogTarget error;
  LogLevel level{};
  Duration slow_callback{};
  std::vector<SharedLogTarget> route_targets;  // those that routes name, once each, other than `access`
};

}  // namespace proxyd::config
