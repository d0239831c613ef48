#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "core/io/loop.h"
#include "frontend/service.h"

namespace proxyd::worker {

// Detects that this worker has passed a limit of `recycle`. It checks on a timer, so it adds no cost per
// request.
class RecycleMonitor : Pinned {
 public:
  // Called at most once. `reason` is worded to follow "worker 123 ".
  using LimitCallback = std::function<void(std::string reason)>;

  RecycleMonitor(io::Loop& loop, const frontend::Service& service, LimitCallback on_limit)
      : loop_(loop), service_(service), on_limit_(std::move(on_limit)), started_at_(loop.now()) {}

  // Call this whenever a config is committed.
  void set_limits(const config::Recycle& limits);

 private:
  void check();
  bool exceeds_memory_limit() const;

  io::Loop& loop_;
  const frontend::Service& service_;
  LimitCallback on_limit_;
  Instant started_at_;
  config::Recycle limits_;
  std::optional<uint64_t> bytes_at_start_;
  Timer timer_{Callback::to<&RecycleMonitor::check>(this)};
};

}  // namespace proxyd::worker
