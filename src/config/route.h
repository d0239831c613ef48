#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/extensions.h"
#include "core/base/units.h"

namespace proxyd::config {

// No route can have the last priority, which is for delivering jobs. Job stores hold these numbers.
enum class Priority : uint8_t { high, normal, low, background };

struct Rate {
  uint32_t count = 1;
  Duration period{};

  Duration interval() const { return std::max(period / count, Duration(1)); }
  uint32_t one_seconds_worth() const {
    return static_cast<uint32_t>(std::max<int64_t>(std::chrono::seconds(1) / interval(), 1));
  }
};

// The settings of one route, or of `route_defaults`: a struct for the matchers, and one for each module in
// handlers/. This folder knows none of those structs.
struct Route : Extensions {};

}  // namespace proxyd::config
