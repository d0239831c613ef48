#pragma once

#include <optional>

#include "handlers/backend/call_params.h"
#include "handlers/backend/pool.h"
#include "handlers/backend/retry_history.h"

namespace proxyd::backend {

// Decides whether one request is tried again, and which servers its next attempt avoids. It does no I/O and
// sets no timer: Call carries out its decisions.
class RetryPolicy {
 public:
  enum class Next : uint8_t {
    give_up,  // with last_fault()
    retry,
    pause_and_retry,  // the only server may be restarting, so take a slot and wait for restart_pause()
  };

  RetryPolicy(Pool& pool, const CallParams& params);

  // Counts the request towards the retry budget. `affinity` is the only server to use, until it fails or is
  // out of service.
  void begin(std::optional<balance::ServerId> affinity, Instant now);

  const balance::SlotRequest& slot_request() const { return slot_request_; }
  bool has_affinity() const { return affinity_ != Affinity::none; }
  bool is_retrying() const { return last_failure_.has_value(); }
  // Only while is_retrying().
  const http::Fault& last_fault() const { return last_failure_->fault; }

  // These two settle the retry budget's account for the attempt in progress.
  void note_answered() {
    if (std::exchange(spent_budget_, false)) pool_.retry_budget().note_answered(slot_request_.fair_key);
  }
  void note_failed() {
    if (std::exchange(spent_budget_, false)) pool_.retry_budget().note_failed(slot_request_.fair_key);
  }

  // A job that a server may have seen is neither retried here nor counted towards ejection. The job itself
  // may be the cause, and its queue counts and spaces its attempts.
  bool leaves_to_job_queue(const Failure& failure) const;
  bool may_repeat_once_sent() const { return params_.request.is_idempotent(); }
  // Whether the request may safely be sent again. Call this once for each failure.
  bool is_safe_to_repeat(const Failure& failure);
  // Spends a retry, and updates slot_request(). Returns false if `retries` or the budget has run out. `took`
  // is the time since the slot was granted.
  bool plan_retry(const Failure& failure, const Server& server, Duration took, Instant now);

  // Whether `retry_on` lists this status. A job's queue has its own rules for statuses.
  bool rejects(uint16_t status) const;
  // Whether a rejected answer may be followed by another attempt, provided that the body can be rewound.
  bool may_retry_answer(Instant now);
  // Spends a retry, and updates slot_request(). Call this only if may_retry_answer().
  void plan_retry_of_answer(const Server& server, Instant now);

  bool avoids_servers() const { return slot_request_.avoid.any(); }
  // For when avoids_servers() and no other server is in service. `last_tried` is null before any attempt.
  Next reconsider(const Server* last_tried, Instant now);
  // Only after Next::pause_and_retry.
  Duration restart_pause(Instant now) const;

 private:
  enum class Affinity : uint8_t { none, followed, abandoned };

  void avoid(const Server& failed, Instant now);
  void postpone_family(const Server& failed, Instant now);
  Next retry_only_server(Instant now);

  Pool& pool_;
  const CallParams& params_;
  balance::SlotRequest slot_request_;
  RetryHistory history_;
  std::optional<Failure> last_failure_;
  std::optional<Instant> refused_since_;  // by the only server
  uint32_t retries_left_;
  Affinity affinity_ = Affinity::none;
  bool spent_budget_ = false;
  bool last_was_answer_ = false;  // last_failure_ stands for a status in `retry_on`
};

}  // namespace proxyd::backend
