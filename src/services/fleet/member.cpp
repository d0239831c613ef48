#include "services/fleet/member.h"

#include "core/base/text.h"
#include "services/cache/store.h"

namespace proxyd::fleet {
namespace {

constexpr Duration kDeliveryPollInterval = std::chrono::milliseconds(2);
// This allows for a link that is moving to another worker.
constexpr Duration kLongestDelivery = 2 * Session::kTimeout;

}  // namespace

void Member::configure(const config::Fleet& settings, bool runs_link) {
  const bool was_on = std::exchange(is_on_, settings.redis.has_value());
  if (was_on && !is_on_) {
    link_.reset();
    for (const Wait& wait : std::exchange(waits_, {}))
      wait.done(Error{"a reload removed `fleet` before the other daemons had the purge"});
    if (runs_link) {
      Outbox outbox(worker_.local_worker);
      outbox.remove_all_purges();
      outbox.status().start_over(0);
    }
  }
  if (const auto store = worker_.cache.store()) store->expect_missed_purges(is_on_);
  if (!is_on_ || !runs_link) return link_.reset();
  if (link_ && link_->server() == *settings.redis) return link_->on_reloaded();
  if (!threads_) threads_.emplace(worker_.loop);
  link_.emplace(worker_, *threads_, *settings.redis);
}

void Member::share(cache::Purge purge, uint64_t order_id, Done done) {
  const Result<uint64_t> number =
      Outbox(worker_.local_worker).add({std::move(purge), id_of(worker_.cache)}, order_id);
  if (!number)
    return done(Error{concat("the purge holds on this daemon only, since ", number.error().message)});
  waits_.push_back({*number, worker_.loop.now() + kLongestDelivery, std::move(done)});
  check_waits();
}

void Member::check_waits() {
  const Outbox outbox(worker_.local_worker);
  const bool is_stuck = outbox.status().state == LinkState::down || outbox.status().refuses_to_take_purges;
  waits_.remove_if([&](const Wait& wait) {
    const bool is_waiting = outbox.is_waiting(wait.number);
    if (is_waiting && !is_stuck && worker_.loop.now() < wait.deadline) return false;
    wait.done(is_waiting ? Delivery::pending : Delivery::sent);
    return true;
  });
  if (!waits_.empty()) worker_.loop.arm(poll_, kDeliveryPollInterval);
}

}  // namespace proxyd::fleet
