#include "services/limits/rate_key_table.h"

#include <limits>

#include "core/ipc/mutex.h"
#include "core/os/random.h"
#include "services/limits/rate_key_set.h"
#include "services/limits/shared_bucket.h"
#include "services/limits/siphash.h"
#include "services/limits/token_bucket.h"

namespace proxyd::limits {
namespace {

RateKeySet::Owner owner_of(ClientKey sender) {
  return static_cast<RateKeySet::Owner>(sender ^ (sender >> 32U));
}

}  // namespace

// No entry refers to a worker or to another entry, so a worker's death leaves nothing to repair.
struct RateKeyTable::Layout {
  struct alignas(ipc::kCacheLine) Stripe {
    ipc::Mutex mutex;
  };

  SipKey secret;
  std::array<Stripe, 32> stripes;  // all in the first page, which is the only one that format() touches
  std::array<RateKeySet, kCapacity / RateKeySet::kWays> sets;
};

void RateKeyTable::format(const ipc::Segment& segment) {
  auto& layout = segment.view<Layout, ipc::kRateKeyRegion>();
  layout.secret = {os::random_number(), os::random_number()};
  for (Layout::Stripe& stripe : layout.stripes) stripe.mutex.format();
}

RateKeyTable::RateKeyTable(const ipc::LocalWorker& local_worker)
    : local_worker_(local_worker), layout_(local_worker.segment().view<Layout, ipc::kRateKeyRegion>()) {}

// `take` is given the key's bucket, and returns how long the key must wait.
template <class Take>
std::optional<Duration> RateKeyTable::count(uint64_t hash, uint32_t owner, uint16_t requests, Instant now,
                                            const Take& take) {
  const size_t index = hash % layout_.sets.size();
  const ipc::Lock lock(layout_.stripes[index % layout_.stripes.size()].mutex, local_worker_);
  RateKeySet& set = layout_.sets[index];
  RateKeySet::Entry* entry = set.find(hash);
  if (entry == nullptr) {
    entry = set.victim_for(owner, now);
    if (entry == nullptr || !entry->is_refilled(now))
      ipc::single_writer_add(local_worker_.entry().rate_evictions);
    if (entry == nullptr) return std::nullopt;
    entry->full_at = {};
  }
  if (entry->is_refilled(now)) *entry = {.key = hash, .owner = owner};
  const Duration wait = take(entry->full_at);
  entry->requests += std::min<uint16_t>(requests, std::numeric_limits<uint16_t>::max() - entry->requests);
  if (wait > Duration::zero()) entry->was_refused = true;
  return wait;
}

std::optional<Duration> RateKeyTable::check_rate(const Key& key, const config::Rate& rate, uint32_t burst,
                                                 Instant now) {
  const uint64_t hash = siphash({layout_.secret[0] ^ key.scope, layout_.secret[1]}, key.text);
  return count(hash, owner_of(key.sender), 1, now,
               [&](Instant& full_at) { return take_token(full_at, rate, burst, now); });
}

Charge RateKeyTable::charge_for(const Key& key, const SharedRate& rate) {
  return {.key = siphash({key.scope, 0}, key.text),
          .interval = rate.interval,
          .owner = owner_of(key.sender),
          .table = Charge::Table::rate_keys};
}

std::optional<Duration> RateKeyTable::check_shared_rate(const Charge& charge, const SharedRate& rate,
                                                        Instant now) {
  return count(hash_of(charge), charge.owner, 1, now,
               [&](Instant& full_at) { return take_shared_token(full_at, rate, now); });
}

void RateKeyTable::pay_for(const Charge& charge, Instant taken_at) {
  count(hash_of(charge), charge.owner, charge.tokens, taken_at, [&](Instant& full_at) {
    pay(full_at, charge, taken_at);
    return Duration::zero();
  });
}

// Anyone can work out a shared key, so the secret still chooses its set.
uint64_t RateKeyTable::hash_of(const Charge& charge) const {
  return siphash({layout_.secret[0] ^ charge.key, layout_.secret[1]}, {});
}

}  // namespace proxyd::limits
