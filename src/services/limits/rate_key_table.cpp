#include "services/limits/rate_key_table.h"

#include <limits>

#include "core/ipc/mutex.h"
#include "core/os/random.h"
#include "services/limits/rate_key_set.h"
#include "services/limits/siphash.h"
#include "services/limits/token_bucket.h"

namespace proxyd::limits {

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

std::optional<Duration> RateKeyTable::check_rate(const Key& key, const config::Rate& rate, uint32_t burst,
                                                 Instant now) {
  const uint64_t hash = siphash({layout_.secret[0] ^ key.scope, layout_.secret[1]}, key.text);
  const auto sender = static_cast<RateKeySet::Owner>(key.sender ^ (key.sender >> 32U));
  const size_t index = hash % layout_.sets.size();
  const ipc::Lock lock(layout_.stripes[index % layout_.stripes.size()].mutex, local_worker_);
  RateKeySet& set = layout_.sets[index];
  RateKeySet::Entry* entry = set.find(hash);
  if (entry == nullptr) {
    entry = set.victim_for(sender, now);
    if (entry == nullptr || !entry->is_refilled(now))
      ipc::single_writer_add(local_worker_.entry().rate_evictions);
    if (entry == nullptr) return std::nullopt;
    entry->full_at = {};
  }
  if (entry->is_refilled(now)) *entry = {.key = hash, .owner = sender};
  const Duration wait = take_token(entry->full_at, rate, burst, now);
  if (entry->requests < std::numeric_limits<uint16_t>::max()) ++entry->requests;
  if (wait > Duration::zero()) entry->was_refused = true;
  return wait;
}

}  // namespace proxyd::limits
