#include "handlers/cache/cache_responder.h"

#include "handlers/cache/pass_filter.h"
#include "request/responders.h"

namespace proxyd::cache {
namespace {

using namespace std::chrono_literals;
using telemetry::CacheReason;
using telemetry::CacheStatus;

constexpr Duration kLongestWait = 20s;
constexpr uint8_t kMostAnswersWaitedFor = 3;
// Each worker reads the clock once in a turn of its loop.
constexpr Duration kClockSkew = 50ms;
constexpr int kMostSearches = 8;
constexpr Duration kStartPollInterval = 2ms;
// A client that only half-closes does so with its request, so a later FIN means that it has left.
constexpr Duration kLatestHalfClose = 2ms;

}  // namespace

CacheResponder::CacheResponder(request::Request& request, ResumeFilter& stream, const CachedRequest& cached)
    : ForwardingResponder(request, stream),
      attempt_{request,
               stream,
               cached,
               {},
               {request, cached.options, attempt_.slot, Callback::to<&CacheResponder::advance>(this)}} {}

void CacheResponder::cancel() {
  attempt_.answer.stop();
  if (forwarder_) forwarder_->stop();
  attempt_.search.close();
  waiter_.watch(nullptr);
  timer_.cancel();
  ForwardingResponder::cancel();
}

void CacheResponder::on_credit() {
  if (fetch() != nullptr) fetch()->on_credit();
  attempt_.answer.advance();
  ForwardingResponder::on_credit();
}

void CacheResponder::on_half_closed() {
  is_half_closed_ = true;
  const Answer& answer = attempt_.answer;
  if (fetch() != nullptr && !answer.has_ended())
    fetch()->on_half_closed(answer.has_begun() || loop().now() - began_ > kLatestHalfClose);
  if (answer.has_begun()) attempt_.search.reader().lose_interest();
  ForwardingResponder::on_half_closed();
}

bool CacheResponder::is_queued() const {
  const http::Responder* call = fetch() != nullptr ? fetch()->call() : nullptr;
  return is_waiting_ || (call != nullptr && call->is_queued()) || ForwardingResponder::is_queued();
}

bool CacheResponder::holds_up_others() const {
  const http::Responder* call = fetch() != nullptr ? fetch()->call() : nullptr;
  return (call != nullptr && call->holds_up_others()) || ForwardingResponder::holds_up_others();
}

void CacheResponder::advance() {
  if (attempt_.answer.has_begun()) return attempt_.answer.advance();
  if (is_cancelled() || forwarder_ || has_inner() || !end_wait() || !open_store()) return;
  bool is_decided = false;
  for (int searches = 0; searches < kMostSearches && !is_decided; ++searches) {
    if (attempt_.search.run() == Progress::wait) return;
    is_decided = decide();
  }
  if (!is_decided) forward(nullptr);
  if (!is_waiting_) waiter_.watch(nullptr);
}

bool CacheResponder::open_store() {
  if (attempt_.slot.store && attempt_.slot.store->is_current()) return true;
  attempt_.search.close();
  std::shared_ptr<Store> store = request().worker.cache.store();
  const bool is_seeded = store && store->is_seeded();
  if (is_seeded && !store->awaits_purges()) {
    attempt_.slot = Slot::of(std::move(store), attempt_.cached.key);
    return true;
  }
  waiter_.watch(nullptr);
  if (store && (is_seeded ? store->expects_purges_soon() : store->is_starting())) {
    loop().arm(timer_, kStartPollInterval);
  } else {
    answer_with(request::make_filter<PassFilter>(request(), outer(), attempt_.cached.action,
                                                 CacheReason::unavailable));
  }
  return false;
}

bool CacheResponder::end_wait() {
  if (!is_waiting_) return true;
  const Waiter::Verdict verdict = waiter_.check();
  if (verdict == Waiter::Verdict::waiting && loop().now() < began_ + kLongestWait) return false;
  is_waiting_ = false;
  timer_.cancel();
  has_backend_failed_ = verdict == Waiter::Verdict::failed;
  if (verdict != Waiter::Verdict::dropped) ++answers_waited_for_;
  return true;
}

bool CacheResponder::decide() {
  const StoredHead* stored = attempt_.usable();
  if (stored != nullptr && send_if_allowed(*stored)) return true;
  const bool is_absent = attempt_.search.found() == nullptr;
  if (is_absent && attempt_.slot.store->is_starting()) {
    loop().arm(timer_, kStartPollInterval);
    return true;
  }
  const bool is_stale = stored != nullptr && !stored->freshness.is_fresh(attempt_.now());
  miss_ = is_stale                                       ? CacheReason::stale
          : is_absent && attempt_.slot.key.selector != 0 ? CacheReason::vary_miss
                                                         : CacheReason::uri_miss;
  const RequestFacts& facts = attempt_.cached.facts;
  if (facts.only_if_cached) {
    request().cache = {CacheStatus::miss, miss_};
    answer_with(request::respond(request(), outer(), 504, "The response is not in the cache.\n",
                                 request::kPlainText));
    return true;
  }
  const bool can_fill = !facts.no_store && !request().upstream_head->is_head();
  const Store::Company company = choose_company();
  if (!is_stale && attempt_.is_range_far_from(0)) {
    // Nobody should wait for what is likely to be a 206.
    if (can_fill && stored == nullptr) return take_turn(Store::Company::solitary);
  } else if (can_fill || company == Store::Company::shared) {
    return take_turn(can_fill ? company : Store::Company::passive);
  }
  forward(nullptr);
  return true;
}

bool CacheResponder::send_if_allowed(const StoredHead& stored) {
  const Freshness& freshness = stored.freshness;
  const Options& options = attempt_.cached.options;
  const WallTime now = attempt_.now();
  Reader& reader = attempt_.search.reader();
  if (!reader.size() && attempt_.stream.is_last_attempt()) return false;
  StatusReport report;
  const bool was_awaited = has_waited_ && freshness.received_at >= request().received_at - kClockSkew;
  if (freshness.is_fresh(now) || (was_awaited && freshness.is_fresh_for_waiters(now))) {
    if (!reader.size() && stored.length && attempt_.is_range_far_from(reader.arrived())) return false;
    report = has_waited_ ? StatusReport{{CacheStatus::hit, CacheReason::collapsed}, miss_}
                         : StatusReport{{CacheStatus::hit, CacheReason::fresh}};
  } else if (freshness.allows_stale_while_revalidating(options, now)) {
    if (reader.size()) fetch_in_background(attempt_);
    report = {{CacheStatus::updating, CacheReason::stale_while_revalidate}};
  } else if (has_backend_failed_ && freshness.allows_stale_if_error(options, now)) {
    report = {{CacheStatus::stale, CacheReason::stale_if_error}, CacheReason::stale};
  } else {
    return false;
  }
  attempt_.answer.send_stored(stored, reader, report);
  return true;
}

Store::Company CacheResponder::choose_company() const {
  if (attempt_.slot.has_proved_uncacheable() || attempt_.stream.is_last_attempt())
    return Store::Company::solitary;
  const bool is_patient = answers_waited_for_ < kMostAnswersWaitedFor && loop().now() < began_ + kLongestWait;
  return is_patient ? Store::Company::shared : Store::Company::impatient;
}

bool CacheResponder::take_turn(Store::Company company) {
  Store::Turn turn = attempt_.slot.claim(attempt_.slot.key, attempt_.search.seen(), company);
  if (turn.kind == Store::Turn::Kind::changed) return false;
  if (turn.kind != Store::Turn::Kind::wait) {
    waiter_.watch(nullptr);
    forward(std::move(turn.pin));
    return true;
  }
  attempt_.search.close();
  waiter_.watch(std::move(turn.pin));
  has_waited_ = is_waiting_ = true;
  if (end_wait()) return false;
  loop().arm_at(timer_, began_ + kLongestWait);
  outer().on_queued();
  return true;
}

void CacheResponder::forward(std::shared_ptr<Pin> claim) {
  forwarder_ = std::make_unique<Forwarder>(attempt_, miss_);
  forwarder_->start(std::move(claim), has_backend_failed_);
  if (is_half_closed_ && fetch() != nullptr) fetch()->on_half_closed(/*has_left=*/false);
}

void CacheResponder::answer_with(http::ResponderPtr responder) {
  set_inner(std::move(responder));
  inner().start();
  if (is_half_closed_) ForwardingResponder::on_half_closed();
}

}  // namespace proxyd::cache
