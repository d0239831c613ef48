#include "services/fleet/rate_limiter.h"

#include "services/limits/siphash.h"

namespace proxyd::fleet {
namespace {

// A key's tokens are urgent once they come to one part in this many of its burst.
constexpr int64_t kUrgentShare = 64;

}  // namespace

Limit::Limit(std::string_view name, const config::Rate& rate, uint32_t burst)
    : shared_rate(limits::SharedRate::of(rate, burst)),
      scope(limits::siphash({static_cast<uint64_t>(rate.interval().count()), burst}, name)) {}

Duration RateLimiter::check(const Limit& limit, const os::IpAddress& address) {
  const uint64_t key = limits::AddressTable::shared_key_of(address, limit.scope);
  const Duration wait = addresses_.check_shared_rate(key, limit.shared_rate, loop_.now());
  if (wait == Duration::zero()) record({.key = key, .interval = limit.shared_rate.interval}, limit);
  return wait;
}

std::optional<Duration> RateLimiter::check(const Limit& limit, std::string_view key, ClientKey sender) {
  const limits::Charge charge =
      limits::RateKeyTable::charge_for({limit.scope, key, sender}, limit.shared_rate);
  const std::optional<Duration> wait = rate_keys_.check_shared_rate(charge, limit.shared_rate, loop_.now());
  if (wait == Duration::zero()) record(charge, limit);
  return wait;
}

void RateLimiter::record(const limits::Charge& charge, const Limit& limit) {
  if (outbox_.status().state == LinkState::down) return;
  uint16_t& position = positions_[charge.key % positions_.size()];
  if (position < pending_.size() && pending_[position].key == charge.key &&
      pending_[position].tokens < std::numeric_limits<uint16_t>::max()) {
    ++pending_[position].tokens;
  } else {
    if (pending_.size() == kMostPending) flush();
    if (pending_.empty()) oldest_ = loop_.now();
    position = static_cast<uint16_t>(pending_.size());
    pending_.push_back(charge);
  }
  is_urgent_ = is_urgent_ ||
               charge.interval >= limit.shared_rate.burst_time / kUrgentShare / pending_[position].tokens;
  pacer_.request(is_urgent_);
}

void RateLimiter::flush() {
  outbox_.add(pending_, oldest_, std::exchange(is_urgent_, false));
  pending_.clear();
}

void pay_for(std::span<const limits::Charge> charges, Instant taken_at, limits::AddressTable& addresses,
             const ipc::LocalWorker& local_worker) {
  limits::RateKeyTable rate_keys(local_worker);
  for (const limits::Charge& charge : charges) {
    if (charge.table == limits::Charge::Table::addresses) {
      addresses.pay_for(charge, taken_at);
    } else {
      rate_keys.pay_for(charge, taken_at);
    }
  }
}

}  // namespace proxyd::fleet
