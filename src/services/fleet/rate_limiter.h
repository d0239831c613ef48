#pragma once

#include <array>
#include <vector>

#include "services/fleet/outbox.h"
#include "services/fleet/pacer.h"
#include "services/limits/address_table.h"
#include "services/limits/rate_key_table.h"

namespace proxyd::fleet {

// One rate of a config, as the fleet counts it.
struct Limit {
  // `name` says what is limited, in words that are the same on every daemon.
  Limit(std::string_view name, const config::Rate& rate, uint32_t burst);

  limits::SharedRate shared_rate;
  // It covers the rate too, so that daemons in a rolling change do not charge each other at other prices.
  uint64_t scope;
};

// Checks one worker's requests against the fleet's rates, in this daemon's own tables. It sums the tokens
// that they take by key, and passes the sums to the Outbox.
class RateLimiter : Pinned {
 public:
  RateLimiter(io::Loop& loop, const ipc::LocalWorker& local_worker, limits::AddressTable& addresses)
      : loop_(loop), addresses_(addresses), rate_keys_(local_worker), outbox_(local_worker) {}

  // These return what check_rate() does in AddressTable and in RateKeyTable.
  Duration check(const Limit& limit, const os::IpAddress& address);
  std::optional<Duration> check(const Limit& limit, std::string_view key, ClientKey sender);

 private:
  static constexpr size_t kMostPending = 4096;

  void record(const limits::Charge& charge, const Limit& limit);
  void flush();

  io::Loop& loop_;
  limits::AddressTable& addresses_;
  limits::RateKeyTable rate_keys_;
  Outbox outbox_;
  std::vector<limits::Charge> pending_;
  // Where in `pending_` a key may be, by its hash. A key that loses its place here only gets a second item.
  std::array<uint16_t, kMostPending> positions_{};
  Instant oldest_;
  bool is_urgent_ = false;
  Pacer pacer_{loop_, Callback::to<&RateLimiter::flush>(this)};
};

// Takes another daemon's tokens from this daemon's buckets.
void pay_for(std::span<const limits::Charge> charges, Instant taken_at, limits::AddressTable& addresses,
             const ipc::LocalWorker& local_worker);

}  // namespace proxyd::fleet
