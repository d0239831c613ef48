#pragma once

#include "config/jobs.h"
#include "handlers/jobs/operations.h"
#include "protocol/http/message.h"

// The decisions of delivery that need no loop.
namespace proxyd::jobs {

using Verdict = op::EndLease::Verdict;

// For a complete answer, while attempts are left.
Verdict verdict_on(const config::JobQueue& queue, uint16_t status);

// What a Retry-After field asks for. Zero if it is absent, malformed or past.
Duration delay_asked_by(std::string_view retry_after, WallTime now);
// After attempt number `attempt`, from 1, has failed.
Duration retry_delay(const config::JobQueue& queue, uint32_t attempt, Duration asked, uint64_t random);
// An attempt that ends with its runner gets no verdict, so this is the only bound on a job that kills it.
bool is_past_hope(const config::JobQueue& queue, uint32_t attempt);

struct Load {
  uint64_t own = 0;               // this queue's deliveries
  uint64_t others = 0;            // those of other queues to the same backend
  std::optional<uint64_t> slots;  // of all its servers; none if `slots` is off
  uint64_t in_use = 0;            // slots, by jobs and live requests
  uint64_t waiting = 0;           // for a slot
};

// How many more deliveries a queue may begin. A job waits for a slot in its store, where it keeps its
// priority and can be cancelled.
uint64_t room_for_deliveries(uint32_t consumers, const Load& load);

// Gives a stored head the job's own fields, and the framing of its body.
void address_to_backend(http::RequestHead& head, const Status& job, uint64_t body_size);

}  // namespace proxyd::jobs
