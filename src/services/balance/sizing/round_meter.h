#pragma once

#include <optional>

#include "services/balance/sizing/latency_profile.h"

namespace proxyd::balance {

// One measurement of a server, over a few of its response times.
struct Round {
  // Errors may wait in the same queue, so each answer also bears its share of their time.
  LatencyProfile latency;
  double concurrency;  // the mean number of active requests that a request found, with itself
  double throughput;   // answers a second while the round lasted, also to requests outside it
  uint32_t answers;
  bool was_full;  // the limit held some request back
};

// Measures a server in rounds. A round takes the requests that are sent for a while, and then waits for
// nearly all of their answers. Taking the answers that come for a while would favour the quick ones. All
// zeros is a valid start.
class RoundMeter {
 public:
  using Tag = uint8_t;  // names a round; 0 is none

  void begin();
  // Widely spread latencies need more answers for the same precision.
  void set_thorough(bool is_thorough) { is_thorough_ = is_thorough; }
  void note_full() { was_full_ = true; }
  // Returns the round that a request belongs to if it is sent now.
  Tag join(Instant now);
  void close(Instant now);
  // One of these two must follow join().
  void add(Tag tag, Duration latency, uint32_t concurrency, Instant now);
  // `time` is how long it was at the server, if that counts. See Round::latency.
  void drop(Tag tag, Duration time = {});
  // Returns the round, and begins the next, once it is complete.
  std::optional<Round> take(Instant now);

 private:
  Tag tag() const { return static_cast<Tag>(rounds_ % UINT8_MAX + 1); }
  bool is_closed() const { return closed_at_ != Instant(); }
  bool has_been_overtaken(Instant now) const;
  bool has_enough_members(Instant now) const;

  uint32_t rounds_;
  uint32_t members_;
  uint32_t all_answers_;
  bool was_full_;
  bool is_thorough_;
  Instant first_sent_at_;
  Instant closed_at_;  // to new members; the epoch while the round is open
  // Of the requests that were sent after the round closed.
  uint32_t later_answers_;
  Duration total_later_latency_;
  uint64_t total_concurrency_;
  Duration total_error_time_;
  LatencySampler latencies_;
};

}  // namespace proxyd::balance
