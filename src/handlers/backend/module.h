#pragma once

#include "request/routing/module.h"

namespace proxyd::backend {

struct Settings {
  std::optional<size_t> backend;  // index into Config::backends
  std::optional<Duration> response_timeout;
  config::Priority priority{};
};

// The `backend` action, with `response_timeout` and `priority`.
extern const routing::Module kModule;

}  // namespace proxyd::backend
