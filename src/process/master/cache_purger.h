#pragma once

#include <vector>

#include "process/master/query_router.h"
#include "services/control/server.h"

namespace proxyd::master {

// Implements the command `cache purge`. One current worker does it for all, since they share the store.
class CachePurger : Pinned {
 public:
  CachePurger(const Children& children, const WorkerSupervisor& supervisor, QueryRouter& queries)
      : children_(children), supervisor_(supervisor), queries_(queries) {}

  // `details` is a PurgeCommand.
  void purge(const SharedJson& details, control::Server::Reply reply);
  // Call this whenever a child's state may have changed.
  void advance();

 private:
  const Children& children_;
  const WorkerSupervisor& supervisor_;
  QueryRouter& queries_;
  // Purges wait for a migration to end, since the old and the new workers have a store each.
  std::vector<std::function<void()>> postponed_;
};

}  // namespace proxyd::master
