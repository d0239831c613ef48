#pragma once

#include "process/master/relay.h"

namespace proxyd::master {

// Puts a question about one server to each segment that has workers, since each has a board of its own for
// the backend. The answer is the current workers', but its `in_use` covers every segment.
class ServerInquiry : Pinned {
 public:
  ServerInquiry(const Children& children, const Supervisor& supervisor, Relay& relay)
      : children_(children), supervisor_(supervisor), relay_(relay) {}

  // `target` is {backend, server}. `done` is as for Relay::ask().
  void ask(std::string_view topic, const control::Json& target, Relay::Done done);

 private:
  struct Round {
    std::string topic;
    control::Json target;
    Relay::Done done;
    std::vector<SegmentId> unasked;
    bool drained = false;
    uint64_t in_use = 0;
  };

  std::vector<SegmentId> other_segments() const;
  bool may_have_unseen_deliveries(const std::string& backend) const;
  void ask_next(const std::shared_ptr<Round>& round);

  const Children& children_;
  const Supervisor& supervisor_;
  Relay& relay_;
};

}  // namespace proxyd::master
