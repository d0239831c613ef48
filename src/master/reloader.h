#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "config/load.h"
#include "master/rollout.h"

namespace proxyd::master {

// Reads the config, from wherever the daemon was started with.
using ConfigSource = std::function<Result<config::Loaded>()>;

// Runs one rollout at a time. Requests that come during one share the next, which reads the config afresh.
class Reloader : Pinned {
 public:
  using Done = std::function<void(const Result<>&)>;

  Reloader(io::Loop& loop, io::Deferred& changed, Children& children, Supervisor& supervisor,
           ConfigSource source)
      : loop_(loop),
        changed_(changed),
        children_(children),
        supervisor_(supervisor),
        source_(std::move(source)) {}

  // Rolls out the first generation.
  void start(config::Loaded loaded, Done done);
  // `done` may be empty.
  void request(Done done);
  // Call it after any change among the children.
  void advance();
  // Fails every request.
  void abandon(const Error& reason);

 private:
  void begin(Result<config::Loaded> loaded);
  void finish(const Result<>& outcome);

  io::Loop& loop_;
  io::Deferred& changed_;
  Children& children_;
  Supervisor& supervisor_;
  ConfigSource source_;
  std::optional<Rollout> rollout_;
  std::vector<Done> running_;
  std::vector<Done> waiting_;
  bool requested_ = false;
};

}  // namespace proxyd::master
