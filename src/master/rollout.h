#pragma once

#include <optional>
#include <vector>

#include "master/supervisor.h"

namespace proxyd::master {

// Takes one generation live on every worker, or on none: all prepare it, and only then is it adopted.
// Destruction before that rolls it back.
class Rollout : Pinned {
 public:
  // Defers `changed` when its time is up.
  Rollout(io::Loop& loop, io::Deferred& changed, Children& children, Supervisor& supervisor, Generation next);
  ~Rollout();

  // Call it after any change among the children, until it gives the outcome.
  std::optional<Result<>> advance();
  bool adopted() const { return !next_; }

 private:
  // These give true once every worker has prepared `next`.
  Result<bool> prepare_new_crew(const Generation& next);
  Result<bool> prepare_in_place(const Generation& next);
  std::optional<Result<>> fail_if_late(std::string_view what) const;
  void on_deadline() { loop_.defer(changed_); }

  io::Loop& loop_;
  io::Deferred& changed_;
  Children& children_;
  Supervisor& supervisor_;
  std::optional<Generation> next_;  // until it is adopted
  bool in_place_;
  std::vector<WorkerPtr> asked_;
  Timer deadline_{Callback::to<&Rollout::on_deadline>(this)};
};

}  // namespace proxyd::master
