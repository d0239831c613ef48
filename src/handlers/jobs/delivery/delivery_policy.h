#pragma once

#include "config/jobs.h"
#include "handlers/jobs/operations.h"
#include "protocol/http/message.h"

// Delivery decisions that need no event loop.
namespace proxyd::jobs {

using Verdict = op::EndLease::Verdict;

// Returns the verdict for a complete answer, ignoring the limit on attempts.
Verdict verdict_for(const config::JobQueue& queue, uint16_t status);

// Returns the delay in a Retry-After field, or zero if the field is absent, malformed or in the past.
Duration parse_retry_after(std::string_view retry_after, WallTime now);
// Returns the backoff after attempt number `attempt` (counted from 1) has failed. `asked` is the delay from
// Retry-After.
Duration retry_delay(const config::JobQueue& queue, uint32_t attempt, Duration asked, uint64_t random);
// An attempt gets no verdict if the runner dies, so this limit is all that stops a job that crashes the
// runner.
bool exceeds_hard_attempt_limit(const config::JobQueue& queue, uint32_t attempt);

// The current demand on a queue's backend.
struct DeliveryLoad {
  uint64_t own = 0;               // this queue's deliveries
  uint64_t others = 0;            // other queues' deliveries to the same backend
  std::optional<uint64_t> slots;  // total over the servers; empty if `slots` is off
  uint64_t in_use = 0;            // slots held by jobs and live requests
  uint64_t waiting = 0;           // requests waiting for a slot
};

// Returns how many more deliveries a queue may start. A job that has no slot waits in the store, where it
// keeps its priority and can be cancelled.
uint64_t allowed_deliveries(uint32_t consumers, const DeliveryLoad& load);

// Adds the job's header fields and body framing to a stored request head.
void prepare_for_delivery(http::RequestHead& head, const Status& job, uint64_t body_size);

}  // namespace proxyd::jobs
