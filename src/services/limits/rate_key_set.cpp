#include "services/limits/rate_key_set.h"

#include <algorithm>
#include <tuple>

namespace proxyd::limits {
namespace {

// An address with fewer entries than this in a set never loses one to another address.
constexpr size_t kGreedyShare = RateKeySet::kWays / 4;

}  // namespace

RateKeySet::Entry* RateKeySet::find(uint64_t key) {
  Entry* const found = std::ranges::find(entries_, key, &Entry::key);
  return found != entries_.end() ? found : nullptr;
}

// Forgetting a full bucket loses nothing. Failing that, the address that has most of the set pays, and
// failing that the newcomer's own. An address cannot make the table forget its only key here, or a key that
// has been refused, since that would renew its allowance.
RateKeySet::Entry* RateKeySet::victim_for(Owner newcomer, Instant now) {
  for (Entry& entry : entries_) {
    if (entry.is_refilled(now)) return &entry;
  }
  const Owner largest = std::ranges::max_element(entries_, {}, [this](const Entry& entry) {
                          return held_by(entry.owner);
                        })->owner;
  const size_t own = held_by(newcomer);
  if (held_by(largest) >= std::max(kGreedyShare, own + 2)) return least_used_of(largest);
  if (own < 2) return nullptr;
  Entry* const victim = least_used_of(newcomer);
  return victim->was_refused ? nullptr : victim;
}

size_t RateKeySet::held_by(Owner owner) const { return std::ranges::count(entries_, owner, &Entry::owner); }

// Among equals the newest goes, so a flood of keys replaces itself and leaves the keys that came before it.
RateKeySet::Entry* RateKeySet::least_used_of(Owner owner) {
  return std::ranges::min_element(entries_, {}, [owner](const Entry& entry) {
    return std::tuple(entry.owner != owner, entry.was_refused, entry.requests,
                      -entry.full_at.time_since_epoch());
  });
}

}  // namespace proxyd::limits
