#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace proxyd::config {

// Where the parts of a config came from, for error lines and `proxyctl explain`.
struct Origins {
  struct Line {
    uint32_t file = 0;    // index into `files`
    uint32_t number = 0;  // 0 if the route comes from the command line
  };

  std::vector<std::string> files;
  std::vector<Line> routes;  // in the order of Config::routes; empty if an older release loaded the config
  // Each value that has text from the environment, and so may be a secret, with the way that it was written.
  std::vector<std::pair<std::string, std::string>> environment_values;
};

}  // namespace proxyd::config
