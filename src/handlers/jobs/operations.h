#pragma once

#include <cerrno>
#include <functional>
#include <variant>
#include <vector>

#include "core/base/client_key.h"
#include "core/base/result.h"
#include "handlers/jobs/job.h"

// The operations on a job queue. A reply can be lost, so every operation is safe to repeat.
namespace proxyd::jobs {

enum class Outcome : uint8_t {
  ok = 0,
  unknown = 1,   // no such job, or no such lease
  conflict = 2,  // the job is in the wrong state, or the key belongs to another request
  too_many = 3,  // the queue has reached `size`
  no_room = 4,   // the store has reached `max_store`
  // The next three occur only for a Submit with `has_share`.
  over_share_of_size = 5,
  over_share_of_store = 6,
  larger_than_share = 7,  // the job would not fit even if its client held nothing
  not_durable = 8,        // the store says that it would not sync the job
};
inline constexpr Outcome kLastOutcome = Outcome::not_durable;

namespace op {

// Stores a new job and returns its status. If the ID is already stored, or the key is stored with the same
// fingerprint, returns the existing job's status, even if the queue is full.
struct Submit {
  Id id;
  config::Priority priority = config::Priority::normal;
  std::string key;          // from scoped_key(); empty for none
  std::string fingerprint;  // set by the runner, if there is a key
  std::string summary;
  Content request;
  std::string sent_target{};  // the target before any rewrite; set only with a key, for the fingerprint
  ClientKey client = 0;       // from client_key_of()
  bool has_share = false;     // the job counts towards its client's share of the queue
};

// Returns the job's status, and its answer if `with_answer` is set.
struct Get {
  Id id;
  bool with_answer = false;
  // The next three fields are for the RPC layer. Stores ignore them.
  ClientKey client = 0;
  bool can_resume = false;  // the caller will request the rest of a body that is cut short
  uint64_t body_from = 0;
};

// Cancels a queued job and drops its request. Returns the status, even with Outcome::conflict.
struct Cancel {
  Id id;
  ClientKey client = 0;  // the client that sent the cancellation
};

// Leases up to `limit` jobs that are due or whose lease has expired, highest priority first. Within a
// priority, clients are served round-robin, and each client's jobs in the order that they became due. Each
// leased job becomes running, and its attempt count rises by one.
struct Lease {
  LeaseId lease{};  // random
  uint32_t limit = 0;
};

// Extends a lease for another `visibility_timeout`.
struct Renew {
  Id id;
  LeaseId lease{};
};

// Ends a lease and records the attempt's outcome. An expired lease is accepted unless another consumer has
// taken the job.
struct EndLease {
  enum class Verdict : uint8_t {
    done = 0,     // drops the request
    dead = 1,     // keeps the request, for op::Retry
    retry = 2,    // queued again, due after `delay`
    untried = 3,  // queued again in its old place, and the attempt does not count
  };

  Id id;
  LeaseId lease{};
  Verdict verdict = Verdict::untried;
  Duration delay{};
  uint16_t answer_status = 0;
  std::string error;
  AnswerState answer_state =
      // Set only with done or dead. `answer` is empty unless this is AnswerState::kept.
      AnswerState::none;
  Content answer;
};

// Returns up to `limit` statuses, ordered by state and then by time received, oldest first.
struct List {
  std::optional<State> state;  // empty for all states
  uint32_t limit = 0;
  WallTime received_from{};  // skips jobs received before this time
};

// An operator's retry. A dead job is queued and due at once, with its attempts and answer cleared. A queued
// job only becomes due. Returns the status, even with Outcome::conflict.
struct Retry {
  Id id;
};

// Removes a job that is not running, and its idempotency key. With no ID, removes up to kChunk jobs in
// `state`, which must not be `running`. Returns the number removed.
struct Purge {
  std::optional<Id> id;
  State state = State::dead;
};

// Periodic maintenance. Removes up to kChunk jobs that have been done or cancelled for `keep`, and their
// keys. Returns the number removed and the queue's statistics.
struct Maintain {};

// Limits the jobs that one operation touches, so that it cannot stall a batch. Callers repeat the operation
// to do more.
inline constexpr uint32_t kChunk = 1000;

}  // namespace op

// An operation's type on the wire is its index in this variant, so add new operations at the end.
using Operation = std::variant<op::Submit, op::Get, op::Cancel, op::Renew, op::EndLease, op::Lease, op::List,
                               op::Retry, op::Purge, op::Maintain>;

// Returns the client that the operation is charged to in fair queues, or zero for an operator or a consumer.
inline ClientKey client_of(const Operation& operation) {
  if (const auto* submit = std::get_if<op::Submit>(&operation)) return submit->client;
  if (const auto* get = std::get_if<op::Get>(&operation)) return get->client;
  const auto* cancel = std::get_if<op::Cancel>(&operation);
  return cancel != nullptr ? cancel->client : 0;
}

// A queue's job counts by state, and its size.
struct QueueStats {
  uint64_t queued = 0;
  uint64_t running = 0;
  uint64_t done = 0;
  uint64_t dead = 0;
  uint64_t cancelled = 0;
  uint64_t bytes = 0;
  Duration oldest{};  // the age of the oldest queued job
};

// The result of any operation. Each operation's comment says which fields it sets.
struct Reply {
  Outcome outcome = Outcome::ok;
  std::vector<Job> jobs;
  uint64_t count = 0;
  QueueStats stats;
  // If a Lease returned fewer than `limit` jobs, the time until more may be due.
  Duration next_due = kForever;
  bool found_no_queue = false;  // a shared store had lost the queue, and has created it again
};

// The asynchronous interface to the job queues, used on an event loop.
class JobApi {
 public:
  // After an error, the operation may or may not have been applied. The exception is kQueueElsewhere, which
  // means that this runner does not have the queue and applied nothing.
  using Done = std::function<void(Result<Reply>)>;
  static constexpr int kQueueElsewhere = ENXIO;

  // Calls `done` once, never from inside this call, unless this object is destroyed first.
  virtual void perform(std::string_view queue, Operation operation, Done done) = 0;

 protected:
  ~JobApi() = default;
};

}  // namespace proxyd::jobs
