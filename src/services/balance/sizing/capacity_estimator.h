#pragma once

#include "services/balance/sizing/round_meter.h"

namespace proxyd::balance {

// Finds how many requests a server can work on at once, and sets a limit a little above that.
//
// By Little's law, a server that answers X requests a second, and takes T for one when it is unloaded, is
// working on X times T requests. Any others are waiting inside it. A round gives X, as its concurrency over
// its latency. But latency also rises when the requests or the application change, so T comes from an
// experiment: a probe lowers the limit for one round. If latency falls then, requests were waiting.
//
// An update that a worker's death cuts short does no lasting harm.
class CapacityEstimator {
 public:
  // With a higher latency, requests would time out in the queue while several rounds confirm each other.
  static constexpr Duration kSlowLatency = std::chrono::milliseconds(500);

  struct Conditions {
    // The lowest and the highest limit that the config lets take effect.
    uint32_t floor;
    uint32_t ceiling;
    bool has_slow_requests;   // they take and free threads, so latency changes whatever the limit is
    bool has_stuck_requests;  // they are known to wait behind slow ones
    Duration early_latency;   // of the server's first answers
    Instant now;
  };

  void reset();

  bool is_open() const { return phase_ == Phase::open; }
  bool is_saturated() const { return phase_ == Phase::tracking || phase_ == Phase::probing; }
  // Whether the last round's latency was high, and the next must tell if that lasts.
  bool is_suspicious() const { return is_open() && streak_ > 0; }
  // Of active requests. It is at least 1.
  double limit() const { return limit_; }
  // In active requests. It is 0 until the server has been saturated.
  double capacity() const { return capacity_; }
  bool has_round() const { return baseline_.answers > 0; }
  // These two are zero before the first round. The first is the last round's median.
  Duration latency() const { return latency_; }
  const LatencyProfile& unloaded() const { return baseline_.latency; }

  void take(const Round& round, const Conditions& conditions);
  // Call this often while the server is full. Returns true if it has begun a probe, which needs a new round.
  bool probe_if_due(Duration date);
  void set_limit(double limit);
  // For when the signs of a queue have grown old.
  void reopen();

 private:
  enum class Phase : uint8_t {
    open,              // the server has shown no queue, so the limit rises to meet the demand
    checking,          // a probe, to see whether a rise in latency is a queue
    checking_upwards,  // the same, by a higher limit
    tracking,          // the server has a queue, and the limit keeps it short
    probing,           // a probe, to measure the unloaded latency again
  };

  // A round, held against the baseline.
  struct Reading {
    double wait;      // inside the server, as a multiple of what is allowed
    double noise;     // how much of `wait` may be chance
    double capacity;  // by Little's law
    double limit;     // the concurrency at which the wait would be what is allowed
  };

  bool is_probing() const { return phase_ != Phase::open && phase_ != Phase::tracking; }
  Reading read(const Round& round) const;
  bool has_slowed(const Round& round) const;
  void blend_into_baseline(const Round& round, double share);
  bool believes_slowness(const Round& round, const Conditions& conditions);

  void take_while_open(const Round& round, const Reading& reading, const Conditions& conditions);
  void take_while_tracking(const Round& round, const Reading& reading);
  void begin_probe(const Round& round, Phase phase);
  void take_probe(const Round& round, const Reading& reading, const Conditions& conditions);
  void track(double capacity, double limit);
  void take_upward_probe(const Round& round);

  Phase phase_;
  bool had_long_wait_;   // in the last round
  bool is_second_step_;  // this probe follows one that found the server no slower than the baseline
  uint32_t streak_;      // rounds in a row that speak for leaving the phase
  uint32_t rounds_until_probe_;
  uint32_t doubts_;  // further probes that a doubtful baseline is owed
  double limit_;
  double capacity_;
  double usual_throughput_;
  Duration latency_;
  Round baseline_;               // unloaded, as far as is known
  double harmless_concurrency_;  // the highest that probes have shown to cause no wait
  Instant slow_since_;           // the first of the probes that found the baseline too low
  Duration last_date_;
  Round before_probe_;  // while tracking, the last round that showed a wait
  double limit_before_probe_;
};

}  // namespace proxyd::balance
