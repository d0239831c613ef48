#pragma once

#include <bitset>

#include "services/balance/backend_state.h"
#include "services/balance/choice.h"

namespace proxyd::balance {

// Holds a backend's lock for its lifetime, and moves slot records between the queue and the servers.
//
// Invariant: whenever the lock is free, no waiter could use a free slot, unless the waiter's worker has
// stalled. So a new request may take any free slot that it finds.
class Dispatcher : Pinned {
 public:
  struct Outcome {
    SlotHandle::State state;
    RecordIndex record = 0;  // 0 for a refusal
    ServerId server;
    std::optional<uint32_t> turns;  // FairScheduler::turns(), if the request joined a flow
  };

  // Takes the lock, and then handles dead workers, stalled workers and expired ejections.
  Dispatcher(BackendState& shared, const ipc::LocalWorker& local_worker, Callback wake_self, Instant now);

  Instant now() const { return now_; }
  bool is_newest_first() const { return shared_.queue.is_newest_first(queue_context()); }

  SlotSizer sizer() const {
    return {shared_.servers,
            shared_.auto_slots,
            {records_, settings(), shared_.queue.size(), now_, shared_.wall_clock_offset}};
  }

  Outcome admit(SlotHandle& handle, const SlotRequest& slot_request);
  // Returns the oldest decision that this worker has not yet acknowledged, and acknowledges it.
  Outcome take_decision();
  void release(RecordIndex index, const SlotUse& use);
  // For a waiter that is about to time out. Returns true if it has been granted a slot after all.
  bool grant_late(RecordIndex index);
  std::optional<ReclaimRequest> slot_to_reclaim();
  // Called when a lock-free request ends after the lock-free path to its server has closed.
  void release_lock_free(uint32_t server);
  // Refreshes Server::lock_free before it is reported.
  void count_sole_server();

  // Re-evaluates every waiter.
  void review();
  // Every change to the resolved config, or to a server's health or drain state, goes through here.
  template <class Change>
  void change(Change apply) {
    close_lock_free_path();
    apply();
    review();
  }

 private:
  // The workers to wake. The destructor wakes them, and runs after the lock is released.
  struct WakeUps {
    ~WakeUps();

    const ipc::LocalWorker& local_worker;
    Callback wake_self;
    std::bitset<ipc::kMaxWorkers> workers;
    uint32_t end = 0;
  };

  const Settings& settings() const { return shared_.resolved.settings(); }
  WaitQueue::Context queue_context() const {
    return {records_, shared_.holders, settings().order, settings().queue_timeout, now_};
  }
  Choice choose_for(const SlotRequest& slot_request);
  bool must_await_primary(const SlotRequest& slot_request);
  bool can_go_to(uint32_t server, const SlotRecord& record);
  bool holds_most_slots(FairKey key) const;
  bool awaits_primary() const;
  bool is_stalled(const SlotRecord& record) { return shared_.worker_of(record.owner).stalled; }

  bool make_room(const SlotRequest& slot_request, SlotHandle::State state);
  uint32_t places_for(const SlotRequest& slot_request, SlotHandle::State state);
  void note_demand();
  void count_grant(SlotRecord& record);
  void decide(RecordIndex index, Choice choice);
  void notify_owner(RecordIndex index);
  void grant_free_slots(uint32_t server);
  void send_quick_scout(uint32_t server);
  uint32_t serve_waiters();
  void admit_resolved(uint32_t waiting);

  void close_lock_free_path();
  void open_lock_free_path();
  void count_lock_free(uint32_t server);

  // Recovery from workers that have died or stalled.
  void recover();
  bool revoke_stalled_grants();
  void rebuild();
  void relink(RecordIndex index);

  BackendState& shared_;
  RecordTable& records_;
  const ipc::LocalWorker& local_worker_;
  WakeUps wake_ups_;
  ipc::Lock lock_;
  Instant now_;
};

}  // namespace proxyd::balance
