#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

enum class Change : uint8_t { start, reload, upgrade, reopen };

class ChangeQueueHandler {
 public:
  virtual std::unique_ptr<Procedure> begin(Change change) = 0;
  // Before those who asked are told.
  virtual void on_finished(Change change, const Result<>& outcome) = 0;

 protected:
  ~ChangeQueueHandler() = default;
};

// Runs one change at a time, in the order asked. Requests that wait for the same change share one run of it,
// which begins after them all.
class ChangeQueue : Pinned {
 public:
  using Done = std::function<void(const Result<>&)>;

  ChangeQueue(io::Loop& loop, io::Deferred& changed, ChangeQueueHandler& handler)
      : loop_(loop), changed_(changed), handler_(handler) {}

  // Only while nothing runs.
  void run(Change change, std::unique_ptr<Procedure> procedure);
  // Waits for the change that is running.
  void join(Done done) { running_.waiters.push_back(std::move(done)); }
  void request(Change change, Done done = nullptr);
  // Call it after any change among the children.
  void advance();
  // Fails every request.
  void abandon(const Error& reason);

  // The changes that wait, without who asked for them.
  Json save() const;
  void resume(const Json& saved);

 private:
  struct Item {
    Change change{};
    std::vector<Done> waiters;
  };

  io::Loop& loop_;
  io::Deferred& changed_;
  ChangeQueueHandler& handler_;
  std::unique_ptr<Procedure> procedure_;
  Item running_;
  std::deque<Item> waiting_;  // at most one for each change
};

}  // namespace proxyd::master
