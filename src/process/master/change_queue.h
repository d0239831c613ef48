#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

enum class Change : uint8_t { start, reload, upgrade, reopen };

// Creates the procedure for each change, and receives its outcome.
class ChangeQueueHandler {
 public:
  virtual std::unique_ptr<Procedure> begin(Change change) = 0;
  // Called before the requesters' callbacks.
  virtual void on_finished(Change change, const Result<>& outcome) = 0;

 protected:
  ~ChangeQueueHandler() = default;
};

// Runs one change at a time, in the order requested. Waiting requests for the same kind of change share one
// run, which starts after all of them were made.
class ChangeQueue : Pinned {
 public:
  using Done = std::function<void(const Result<>&)>;

  ChangeQueue(io::Loop& loop, io::Deferred& changed, ChangeQueueHandler& handler)
      : loop_(loop), changed_(changed), handler_(handler) {}

  // Starts a procedure directly. No change may be running.
  void run(Change change, std::unique_ptr<Procedure> procedure);
  // Adds a callback to the change that is running.
  void join(Done done) { running_.waiters.push_back(std::move(done)); }
  void request(Change change, Done done = nullptr);
  // Call this whenever a child's state may have changed.
  void advance();
  // Cancels the running change, and fails it and every waiting request.
  void abandon(const Error& reason);

  // Saves the waiting changes, without their callbacks.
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
  std::deque<Item> waiting_;  // at most one for each kind of change
};

}  // namespace proxyd::master
