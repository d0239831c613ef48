#pragma once

#include <cerrno>
#include <functional>
#include <variant>
#include <vector>

#include "core/base/client_key.h"
#include "core/base/result.h"
#include "handlers/jobs/job.h"

// All that can be asked of a queue. An answer may be lost, so each is safe to ask twice.
namespace proxyd::jobs {

enum class Outcome : uint8_t {
  ok = 0,
  unknown = 1,   // no such job, or no such lease
  conflict = 2,  // the job is in the wrong state, or the key belongs to another request
  too_many = 3,  // past `size`
  no_room = 4,   // past `max_store`
  // These three are only for a Submit with `has_share`.
  over_share_of_size = 5,
  over_share_of_store = 6,
  larger_than_share = 7,  // it would not fit even if its client held nothing
  not_durable = 8,        // the store says that it would not sync the job
};
inline constexpr Outcome kLastOutcome = Outcome::not_durable;

namespace op {

// Gives the job's status. An ID that is stored already, or a key with the same fingerprint, gives that job's,
// even if the queue is full.
struct Submit {
  Id id;
  config::Priority priority = config::Priority::normal;
  std::string key;          // from scoped_key(); empty for none
  std::string fingerprint;  // set by the runner, if there is a key
  std::string summary;
  Content request;
  std::string sent_target{};  // for the fingerprint, if there is a key: the client's, before any rewrite
  ClientKey client = 0;       // from client_key_of()
  bool has_share = false;     // the job counts towards its client's share of the queue
};

// Gives the job.
struct Get {
  Id id;
  bool with_answer = false;
  // These three are for the link. Stores ignore them.
  ClientKey client = 0;
  bool can_resume = false;  // the asker will ask for the rest of a body that is cut short
  uint64_t body_from = 0;
};

// Makes a queued job cancelled, and drops its request. Gives the status, also with a conflict.
struct Cancel {
  Id id;
  ClientKey client = 0;  // who asks
};

// Gives jobs that are due, and those whose lease has run out, by priority. Within one, clients take turns,
// and each client's jobs go in the order that they became due. Each becomes running, with one more attempt.
struct Lease {
  LeaseId lease{};  // random
  uint32_t most = 0;
};

// Keeps the lease for another `visibility_timeout`.
struct Renew {
  Id id;
  LeaseId lease{};
};

// Ends a lease, which may have run out if no one else has taken the job.
struct EndLease {
  enum class Verdict : uint8_t {
    done = 0,     // drops the request
    dead = 1,     // keeps it, for Retry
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
      AnswerState::none;  // only with done or dead; `answer` is empty unless it is AnswerState::kept
  Content answer;
};

// Gives statuses: the oldest received first within a state, and the states in their order.
struct List {
  std::optional<State> state;  // none: all
  uint32_t most = 0;
  WallTime received_from{};  // leaves out those received before it
};

// Makes a dead job queued and due, with no attempts and no answer; a queued one only becomes due. Gives the
// status, also with a conflict.
struct Retry {
  Id id;
};

// Removes a job that is not running, with its key. With no ID it takes up to kChunk jobs in `state`, which is
// not `running`. Gives the count.
struct Purge {
  std::optional<Id> id;
  State state = State::dead;
};

// Removes up to kChunk jobs that have been done or cancelled for `keep`, with their keys, and gives the count
// and the census.
struct Maintain {};

// Keeps one operation from holding up a batch. Whoever wants more asks again.
inline constexpr uint32_t kChunk = 1000;

}  // namespace op

// On the wire an operation's type is its position here, so add new ones at the end.
using Operation = std::variant<op::Submit, op::Get, op::Cancel, op::Renew, op::EndLease, op::Lease, op::List,
                               op::Retry, op::Purge, op::Maintain>;

// Whose turn the operation takes wherever it waits. Zero for an operator's or a consumer's.
inline ClientKey client_of(const Operation& operation) {
  if (const auto* submit = std::get_if<op::Submit>(&operation)) return submit->client;
  if (const auto* look = std::get_if<op::Get>(&operation)) return look->client;
  const auto* cancel = std::get_if<op::Cancel>(&operation);
  return cancel != nullptr ? cancel->client : 0;
}

struct QueueStats {
  uint64_t queued = 0;
  uint64_t running = 0;
  uint64_t done = 0;
  uint64_t dead = 0;
  uint64_t cancelled = 0;
  uint64_t bytes = 0;
  Duration oldest{};  // since the oldest queued job was received
};

struct Reply {
  Outcome outcome = Outcome::ok;
  std::vector<Job> jobs;
  uint64_t count = 0;
  QueueStats stats;
  Duration next_due = kForever;  // after a Lease that gave less than `most`: when there may be more
  bool found_no_queue = false;   // a shared store had no trace of the queue, and has begun it afresh
};

// Where operations are handed in, on a loop.
class JobApi {
 public:
  // An error means that it may or may not have been done. Its code is kQueueElsewhere if it surely was not,
  // because this runner does not have the queue.
  using Done = std::function<void(Result<Reply>)>;
  static constexpr int kQueueElsewhere = ENXIO;

  // Calls `done` once, later, unless the desk is destroyed first.
  virtual void perform(std::string_view queue, Operation operation, Done done) = 0;

 protected:
  ~JobApi() = default;
};

}  // namespace proxyd::jobs
