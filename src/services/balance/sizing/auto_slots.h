#pragma once

#include "services/balance/resolved_config.h"
#include "services/balance/sizing/active_requests.h"
#include "services/balance/sizing/capacity_estimator.h"
#include "services/balance/sizing/quick_targets.h"
#include "services/balance/sizing/recent_answers.h"
#include "services/balance/sizing/scouts.h"
#include "services/balance/sizing/stall_watch.h"
#include "services/balance/sizing/stuck_watch.h"
#include "services/balance/sizing/thread_count.h"

namespace proxyd::balance {

// The slots of one server with `slots: auto`. They are the CapacityEstimator's limit on active requests, one
// for each parked request, and one for each scout, up to a ceiling while slow requests fill it. Every method
// needs the backend's lock.
class AutoSlots {
 public:
  struct Context {
    RecordTable& records;
    const Settings& settings;
    uint32_t waiting;  // in the backend's queue
    Instant now;
    Duration wall_clock_offset;
  };

  // Forgets all that was learned, unless it was about the server with this serial.
  void attach(uint32_t serial);
  // The slots for a server that has `in_use` requests, some of which may be from before `auto` was set.
  uint32_t slots(uint32_t in_use, const Context& context) const;
  // The requests that the server can hold without queueing any, if it has ever been saturated.
  std::optional<uint32_t> capacity(Instant now) const;
  bool is_saturated(Instant now) const { return estimator_.is_saturated() || keeps_filling(now); }

  // An answer that takes longer has waited longer than most. It is zero while the server is not under
  // pressure.
  Duration late_after(Instant now) const;

  void on_grant(RecordIndex index, const Context& context);
  void on_release(RecordIndex index, const SlotUse& use, const Context& context);
  // Call this often while the server is full and requests wait.
  void on_demand(const Context& context);
  // Call this after on_demand(). A wave of long polls fills the head of the queue too, so ordinary scouts are
  // only more polls. A request for a quick target shows at once whether the server has room.
  bool wants_quick_scout(Instant now);
  bool is_quick(TargetKey target, Instant now) const { return quick_targets_.contains(target, now); }
  // Raises the limit for one request that would otherwise time out, unless there is a sign of a queue.
  bool make_room(const Context& context);

  // To rebuild, clear and then restore each record that has an activity.
  void clear_records();
  void restore(RecordTable& records, RecordIndex index) { requests_.add(records, index); }

 private:
  uint32_t limit() const;
  bool has_counted_stuck(Instant now) const;
  std::optional<uint32_t> counted_threads(Instant now) const;
  // Whether slow requests keep taking every thread of the server, or of one of its processes.
  bool keeps_filling(Instant now) const;
  uint32_t ceiling(Instant now) const;
  bool shows_queue() const;
  bool has_demand(Instant now) const;
  Duration unloaded_latency() const;
  Duration usual_latency() const;
  Duration overtaking_margin() const;
  Duration shortest_silence() const;
  Scouts::Situation situation(const Context& context) const;

  void on_answer(const SlotRecord& record, Duration latency, const Context& context);
  void park_overtaken(const SlotRecord& record, Duration latency, const Context& context);
  void watch_for_stall(Duration latency, Instant now);
  void take(const Round& round, const Context& context);
  void expire_evidence(Instant now);
  void grow_if_due(const Context& context);

  uint32_t serial_;
  uint32_t early_answers_;
  Duration early_latency_;  // of the first answers, which met no backlog
  bool has_pass_;           // one request may go, however many are active
  bool follows_pass_;       // such a request has gone
  bool has_stalled_;        // during this round
  double threads_;          // the capacity when next to nothing was parked, or 0
  double blind_growth_;     // the part of the limit that was added without any answer
  double proved_limit_;     // what the last round speaks for
  Instant last_success_;
  Instant last_demand_;
  Instant last_evidence_;
  Instant last_saturated_;
  Instant last_growth_;
  Instant last_quick_answer_;
  Instant last_quick_scout_;
  ActiveRequests requests_;
  RecentAnswers slowed_;   // beyond the unloaded latency, and some allowance
  RecentAnswers overdue_;  // beyond the overtaking margin
  QuickTargets quick_targets_;
  StuckWatch stuck_watch_;
  ThreadCount thread_count_;
  StallWatch stalls_;
  Scouts scouts_;
  CapacityEstimator estimator_;
  RoundMeter meter_;
};

}  // namespace proxyd::balance
