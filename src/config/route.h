#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "config/pattern.h"

namespace proxyd::config {

enum class Priority : uint8_t { high, normal, low };
enum class Scheme : uint8_t { http, https };

struct Respond {
  uint32_t status = 0;
  std::string body;
};

struct Route {
  // What it matches. Empty means anything.
  std::string listener;
  std::optional<Scheme> scheme;
  std::vector<std::string> hosts;  // as http::host_name() gives them, or "*.suffix"
  std::string path;                // decoded, with no slash at its end
  std::optional<std::string> path_exact;
  std::optional<Pattern> path_regex;
  std::vector<std::string> methods;  // with GET comes HEAD

  // What it does.
  std::optional<size_t> backend;  // index into Config::backends
  std::optional<Respond> respond;
  bool metrics = false;
  bool ready = false;

  bool buffer_request = false;
  std::optional<ByteSize> max_body;
  std::optional<Duration> response_timeout;
  Priority priority{};
};

}  // namespace proxyd::config
