#pragma once

#include "process/master/query_router.h"

namespace proxyd::master {

// Queries one server's state in every segment that has workers, since each segment has its own SharedBackend.
// The answer comes from the current workers, but its `in_use` is the sum over all segments.
class ServerQuery : Pinned {
 public:
  ServerQuery(const Children& children, const WorkerSupervisor& supervisor, QueryRouter& queries)
      : children_(children), supervisor_(supervisor), queries_(queries) {}

  // `target` is {backend, server}. `done` is as for QueryRouter::ask().
  void ask(std::string_view topic, const Json& target, QueryRouter::Done done);

 private:
  struct Round {
    std::string topic;
    SharedJson target;
    QueryRouter::Done done;
    std::vector<SegmentId> unasked;
    bool drained = false;
    uint64_t in_use = 0;
  };

  std::vector<SegmentId> other_segments() const;
  bool may_have_unseen_deliveries(const std::string& backend) const;
  void ask_next(const std::shared_ptr<Round>& round);

  const Children& children_;
  const WorkerSupervisor& supervisor_;
  QueryRouter& queries_;
};

}  // namespace proxyd::master
