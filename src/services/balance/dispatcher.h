#pragma once

#include <bitset>

#include "services/balance/choice.h"
#include "services/balance/layout.h"

namespace proxyd::balance {

// Holds a board's lock, and moves its records between queue and servers.
//
// Whenever the lock is free, no waiter could use a free slot, unless its worker has stalled. So a newcomer
// may take any that it finds.
class Dispatcher : Pinned {
 public:
  struct Outcome {
    SlotHandle::State state;
    RecordIndex record = 0;  // none for a refusal
    ServerId server;
    std::optional<uint32_t> turns;  // FairLines::turns(), if it has joined a line
  };

  // First catches up with deaths, stalls and the end of ejections.
  Dispatcher(Layout& board, const ipc::LocalWorker& local_worker, Callback wake_self, Instant now);

  Instant now() const { return now_; }
  bool is_newest_first() const { return board_.queue.is_newest_first(queue_context()); }

  Outcome admit(SlotHandle& ticket, const SlotRequest& slot_request);
  // Of this worker's first decided record.
  Outcome hear();
  void release(RecordIndex index);
  std::optional<SlotClaim> slot_to_reclaim();
  // After a request that took no lock has left a server to which that path no longer leads.
  void release_lock_free(uint32_t server);
  // Brings Server::lock_free up to date, for whoever reports it.
  void count_sole_server();

  // Looks at every waiter again.
  void review();
  // Every change to the plan, or to health or drain, goes through here.
  template <class Change>
  void change(Change apply) {
    close_lock_free_path();
    apply();
    review();
  }

 private:
  // Rings when it is destroyed, which is after the lock has been given back.
  struct Bells {
    ~Bells();

    const ipc::LocalWorker& local_worker;
    Callback wake_self;
    std::bitset<ipc::kMaxWorkers> workers;
    uint32_t end = 0;
  };

  const Settings& settings() const { return board_.plan.settings(); }
  Queue::Context queue_context() const {
    return {records_, board_.holders, settings().order, settings().queue_timeout, now_};
  }
  Choice choose_for(const SlotRequest& slot_request);
  bool must_await_primary(const SlotRequest& slot_request);
  bool can_go_to(uint32_t server, const Record& record);
  bool holds_most_slots(FairKey key) const;
  bool awaits_primary() const;
  bool is_stalled(const Record& record) { return board_.lane_of(record.owner).stalled; }

  bool make_room(const SlotRequest& slot_request, SlotHandle::State state);
  void count_grant(Record& record);
  void decide(RecordIndex index, Choice choice);
  void announce(RecordIndex index);
  void hand_on(uint32_t server);
  uint32_t serve_waiters();
  void seat_resolved(uint32_t waiting);

  void close_lock_free_path();
  void open_lock_free_path();
  void count_lock_free(uint32_t server);

  // In recovery.cpp.
  void catch_up();
  bool take_back_from_stalled();
  void rebuild();
  void relink(RecordIndex index);

  Layout& board_;
  Records& records_;
  const ipc::LocalWorker& local_worker_;
  Bells bells_;
  ipc::Lock lock_;
  Instant now_;
};

}  // namespace proxyd::balance
