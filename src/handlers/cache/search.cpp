#include "handlers/cache/search.h"

namespace proxyd::cache {
namespace {

// Each further step means that another request changed the key meanwhile.
constexpr int kMostSteps = 8;

KnownSelectors& selectors_of(const request::Request& request) {
  return request.worker.handler_state.find<CacheContext>()->selectors;
}

}  // namespace

Progress Search::run() {
  head_.reset();
  for (int steps = 0; steps < kMostSteps; ++steps) {
    if (!is_open_ && open() == Step::done) break;
    if (!is_open_) continue;
    const Progress progress = reader_.load_head();
    if (progress == Progress::wait) return progress;
    is_open_ = false;
    if (progress == Progress::ready && examine() == Step::again) continue;
    if (!has_later_ || (head_ && may_send_at_once(*head_))) break;
    head_.reset();
    wants_latest_ = true;
  }
  wants_latest_ = false;
  return Progress::ready;
}

bool Search::may_send_at_once(const StoredHead& head) const {
  const WallTime now = request_.worker.loop.wall_time();
  return head.freshness.suits(slot_.credentials) &&
         (head.freshness.is_fresh(now) || head.freshness.allows_stale_while_revalidating(options_, now));
}

void Search::close() {
  head_.reset();
  reader_.close();
  is_open_ = false;
}

Search::Step Search::open() {
  using Kind = Store::Lookup::Kind;
  Store& store = *slot_.store;
  is_any_variant_ = false;
  Store::Lookup lookup = store.find(
      slot_.key, {.largest_copy = largest_copy(request_), .prefers_complete = !wants_latest_}, reader_);
  if (lookup.kind == Kind::varies) {
    const std::string* names = selectors_of(request_).names_of(lookup.selector);
    if (names != nullptr || lookup.selector == 0) {
      select_variant(store, names != nullptr ? *names : "", *request_.upstream_head, slot_.key);
      return Step::again;
    }
    is_any_variant_ = true;
    lookup = store.find(slot_.key, {.takes_any_variant = true, .counts_as_use = false}, reader_);
  }
  has_later_ = lookup.has_later;
  is_open_ = lookup.kind == Kind::opened;
  return is_open_ ? Step::again : Step::done;
}

Search::Step Search::examine() {
  Store& store = *slot_.store;
  const std::optional<StoredHead> head = StoredHead::decode(reader_.head());
  if (!head || head->check != slot_.check) {
    store.remove(reader_.version());
    return Step::again;
  }
  if (is_any_variant_) {
    select_variant(store, head->vary, *request_.upstream_head, slot_.key);
    selectors_of(request_).learn(slot_.key.selector, head->vary);
    return Step::again;
  }
  Purger& purger = store.purger();
  if (purger.has_purges_after(reader_.purges_checked()) &&
      purger.is_purged(reader_.version(), reader_.purges_checked(), head->url, head->tags))
    return Step::again;
  head_ = head;
  return Step::done;
}

}  // namespace proxyd::cache
