#pragma once

#include "handlers/backend/split.h"
#include "request/routing/module.h"

namespace proxyd::backend {

struct Settings {
  std::optional<size_t> backend;  // index into Config::backends; with shares, the largest
  std::vector<Share> shares;      // those above 0; empty if `backend` names just one
  config::TemplatePtr split_by;   // null for a random choice
  std::optional<Duration> response_timeout;
  config::Priority priority{};
};

// The `backend` action, with `split_by`, `response_timeout` and `priority`.
extern const routing::Module kModule;

}  // namespace proxyd::backend
