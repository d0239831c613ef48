#include "services/redis/primary_finder.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::redis {
namespace {

constexpr Duration kCheckPeriod = std::chrono::seconds(1);

// The Sentinel that was last of use. It outlasts a connection, since the same thread opens the next one.
config::RedisEndpoint& preferred_sentinel() {
  thread_local config::RedisEndpoint endpoint;
  return endpoint;
}

Error replaced_by(const SentinelView& view) {
  return {concat("the Sentinels have replaced it with ", address_of(view.primary)), ESTALE};
}

}  // namespace

PrimaryFinder::PrimaryFinder(const config::RedisServer& server, TlsContext* tls, const Options& options) {
  for (const config::RedisEndpoint& endpoint : server.sentinels)
    sentinels_.emplace_back(endpoint, server, tls, options);
}

std::vector<Sentinel*> PrimaryFinder::in_order() {
  std::vector<Sentinel*> order;
  for (Sentinel& sentinel : sentinels_)
    order.insert(sentinel.endpoint() == preferred_sentinel() ? order.begin() : order.end(), &sentinel);
  return order;
}

Result<> PrimaryFinder::find(const Attempt& attempt) {
  std::vector<config::RedisEndpoint> tried;
  std::optional<Error> primary_error;
  Error sentinel_errors{"no Sentinel names the primary"};
  for (Sentinel* sentinel : in_order()) {
    const Result<SentinelView> view = sentinel->ask();
    if (!view && view.error().code == ECANCELED) return view.error();
    if (!view) {
      sentinel_errors = {concat(sentinel_errors.message, "; ", view.error().message), view.error().code};
      continue;
    }
    // A Sentinel may be behind the others, so the next is asked even if this one's primary fails. But an
    // older epoch would lead back to a primary that was replaced.
    if (view->epoch < view_.epoch || std::ranges::find(tried, view->primary) != tried.end()) continue;
    tried.push_back(view->primary);
    view_ = *view;
    checked_at_ = std::chrono::steady_clock::now();
    preferred_sentinel() = sentinel->endpoint();
    const Result<> connected = attempt(view->primary);
    if (connected) return {};
    primary_error = {concat("primary ", address_of(view->primary), ": ", connected.error().message),
                     connected.error().code};
  }
  return primary_error.value_or(sentinel_errors);
}

Result<> PrimaryFinder::check() {
  const Instant now = std::chrono::steady_clock::now();
  if (now < checked_at_ + kCheckPeriod) return {};
  size_t behind = 0;
  for (Sentinel* sentinel : in_order()) {
    const Result<SentinelView> view = sentinel->ask();
    // One Sentinel with an older epoch has missed a failover. If all have one, they were set up anew.
    if (!view || (view->epoch < view_.epoch && ++behind < sentinels_.size())) continue;
    preferred_sentinel() = sentinel->endpoint();
    if (view->primary != view_.primary) return replaced_by(*view);
    view_ = *view;
    break;
  }
  // A primary that works is of use even while no Sentinel answers.
  checked_at_ = now;
  return {};
}

// A failover first promotes a replica, and the old primary takes writes for seconds after that. Only the
// Sentinel that leads the failover knows of it from the start, so all are asked.
Result<> PrimaryFinder::confirm(uint64_t copies) {
  if (copies > 0 && copies >= view_.replicas) return {};
  uint64_t confirmations = 0;
  for (Sentinel* sentinel : in_order()) {
    const Result<SentinelView> view = sentinel->ask();
    if (!view || (view->epoch < view_.epoch && view->primary != view_.primary)) continue;
    if (view->primary != view_.primary) {
      preferred_sentinel() = sentinel->endpoint();
      return replaced_by(*view);
    }
    if (view->is_being_replaced) return Error{"a failover is under way", ESTALE};
    ++confirmations;
  }
  // A primary that is cut off from its replicas and from most Sentinels is about to be replaced. The URL may
  // list more Sentinels than there are, or fewer.
  const uint64_t needed =
      std::min<uint64_t>((sentinels_.size() + 1) / 2, (view_.other_sentinels + 1) / 2 + 1);
  if (copies > 0 || view_.replicas == 0 || confirmations >= needed) return {};
  return Error{"no replica has the write, and too few Sentinels answer to rule out a failover", EHOSTUNREACH};
}

}  // namespace proxyd::redis
