#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "core/io/loop.h"
#include "frontend/service.h"

namespace proxyd::worker {

// Notices when a worker has passed a limit of `recycle`. It looks on a timer, so a request costs nothing.
class Wear : Pinned {
 public:
  // Called once. `reason` goes on from "worker 123 ".
  using WornOut = std::function<void(std::string reason)>;

  Wear(io::Loop& loop, const frontend::Service& service, WornOut worn_out)
      : loop_(loop), service_(service), worn_out_(std::move(worn_out)), started_at_(loop.now()) {}

  // Call it as each config goes live.
  void set_limits(const config::Recycle& limits);

 private:
  void look();
  bool has_outgrown_memory() const;

  io::Loop& loop_;
  const frontend::Service& service_;
  WornOut worn_out_;
  Instant started_at_;
  config::Recycle limits_;
  std::optional<uint64_t> bytes_when_new_;
  Timer timer_{Callback::to<&Wear::look>(this)};
};

}  // namespace proxyd::worker
