#pragma once

#include <vector>

#include "request/conditions.h"

namespace proxyd::cache {

struct Ttl {
  config::StatusRange statuses;
  Duration lifetime;
};

// A route's `cache`.
struct Options {
  std::optional<std::vector<Ttl>> ttl;  // the first that has the status counts
  request::Template key;
  request::Conditions bypass;
  Duration stale_while_revalidate{};
  Duration stale_if_error{};
};

config::Type<Options> options_type();

// The others answer one client's range or condition.
constexpr bool may_store_status(uint16_t status) {
  return status >= 200 && status != 206 && status != 304 && status != 412 && status != 416;
}

}  // namespace proxyd::cache
