#include "handlers/backend/retry_policy.h"

#include <algorithm>

#include "handlers/backend/faults.h"
#include "services/balance/hash.h"
#include "services/balance/sizing/target_key.h"

namespace proxyd::backend {
namespace {

constexpr Duration kShortestRestartPause = std::chrono::milliseconds(10);
constexpr Duration kLongestRestartPause = std::chrono::milliseconds(100);

// Mixed first, so that every bit of the hash affects the narrower key.
balance::FairKey fair_key_of(uint64_t hash) { return static_cast<balance::FairKey>(balance::mix(hash)); }

// Nothing tells which IPv6 address of a name goes with which IPv4 address.
bool may_be_one_server(const Server& one, const balance::ServerInfo& other) {
  if (one.address.family() == other.address.family() || one.address.port() != other.address.port())
    return false;
  return one.authority == other.source ||
         (one.address.ip().is_loopback() && other.address.ip().is_loopback());
}

}  // namespace

RetryPolicy::RetryPolicy(Pool& pool, const CallParams& params)
    : pool_(pool),
      params_(params),
      slot_request_{.priority = params.priority,
                    .has_key = params.key_hash != 0,
                    .target = params.settings.slots.is_auto
                                  ? balance::target_key_of(params.request.method, params.request.target)
                                  : balance::TargetKey(),
                    .fair_key = fair_key_of(params.fair_hash),
                    .hash = params.key_hash != 0 ? params.key_hash : params.client_hash},
      retries_left_(params.settings.retries) {}

void RetryPolicy::begin(std::optional<balance::ServerId> affinity, Instant now) {
  pool_.retry_budget().count_request(now);
  if (!affinity) return;
  affinity_ = Affinity::followed;
  slot_request_.avoid.set().reset(affinity->index);
}

bool RetryPolicy::leaves_to_job_queue(const Failure& failure) const {
  return params_.priority == config::Priority::background && !failure.was_stale() &&
         failure.may_have_been_seen();
}

bool RetryPolicy::is_safe_to_repeat(const Failure& failure) {
  if (leaves_to_job_queue(failure) || failure.reached == Reached::too_far) return false;
  if (failure.reached == Reached::no_answer && !may_repeat_once_sent()) return false;
  return history_.allows_sending_after(failure);
}

bool RetryPolicy::plan_retry(const Failure& failure, const Server& server, Duration took, Instant now) {
  const bool was_unreachable = failure.was_unreachable(server.address);
  // With one entry in `servers`, every address may lead to the same server, so a refusal costs no retry.
  const bool is_free =
      was_unreachable ? history_.note_unreachable(server.id, took, params_.settings.connect_timeout)
                      : failure.was_refused() && (params_.settings.servers.size() == 1 || refused_since_);
  if (!is_free && retries_left_ == 0) return false;
  // Only a request that reached a server can add to the load of an outage.
  if (failure.reached != Reached::no_connection) {
    if (!pool_.retry_budget().take(slot_request_.fair_key, now)) return false;
    spent_budget_ = true;
  }
  if (!is_free) --retries_left_;
  if (!was_unreachable || !last_failure_) {
    last_failure_ = failure;
    last_was_answer_ = false;
  }
  slot_request_.is_retry = true;
  slot_request_.avoid &= ~history_.take_postponed();
  avoid(server, now);
  if (failure.fault.kind == http::FaultKind::connect_timeout) postpone_family(server, now);
  return true;
}

bool RetryPolicy::rejects(uint16_t status) const {
  return params_.priority != config::Priority::background &&
         std::ranges::any_of(params_.settings.retry_on,
                             [status](const config::StatusRange& range) { return range.contains(status); });
}

// A client with an affinity has logged in on its connection, and a retry would lose that.
bool RetryPolicy::may_retry_answer(Instant now) {
  return may_repeat_once_sent() && retries_left_ > 0 && !has_affinity() && !history_.was_dropped_late() &&
         pool_.retry_budget().allows(slot_request_.fair_key, now);
}

void RetryPolicy::plan_retry_of_answer(const Server& server, Instant now) {
  const bool is_planned = plan_retry({faults::kAnswerNotKept, Reached::too_far}, server, {}, now);
  PROXYD_CHECK(is_planned);
  last_was_answer_ = true;
}

RetryPolicy::Next RetryPolicy::reconsider(const Server* last_tried, Instant now) {
  RetryHistory::Servers& avoided = slot_request_.avoid;
  // The client will have to authenticate again at another server.
  if (affinity_ == Affinity::followed) {
    affinity_ = Affinity::abandoned;
    avoided.reset();
    if (last_failure_) avoid(*last_tried, now);
    return Next::retry;
  }
  if (const RetryHistory::Servers postponed = history_.take_postponed(); postponed.any()) {
    avoided &= ~postponed;
    return Next::retry;
  }
  if (history_.was_dropped_late()) return Next::give_up;
  // Unreachable addresses do not count as choices and stay avoided, unless there was nothing else.
  if ((avoided & ~history_.unreachable()).none()) {
    if (last_failure_->reached != Reached::no_connection) return Next::give_up;
    history_.forget_unreachable();
  }
  const bool had_one_choice =
      (avoided & ~history_.unreachable()).count() == 1 || params_.settings.servers.size() == 1;
  avoided = history_.unreachable();
  // A server that answers is alive, and may answer better now.
  if (last_was_answer_) return Next::retry;
  return had_one_choice ? retry_only_server(now) : Next::give_up;
}

RetryPolicy::Next RetryPolicy::retry_only_server(Instant now) {
  if (last_failure_->reached != Reached::no_connection) return Next::retry;
  refused_since_ = refused_since_.value_or(now);
  // A job waits in its own queue instead.
  const bool may_wait = last_failure_->was_refused() && params_.settings.retries > 0 &&
                        params_.priority != config::Priority::background &&
                        now < *refused_since_ + params_.settings.connect_timeout;
  return may_wait ? Next::pause_and_retry : Next::give_up;
}

Duration RetryPolicy::restart_pause(Instant now) const {
  return std::clamp((now - *refused_since_) / 4, kShortestRestartPause, kLongestRestartPause);
}

// A request that may have killed its server also avoids addresses that may lead to the same server.
void RetryPolicy::avoid(const Server& failed, Instant now) {
  slot_request_.avoid.set(failed.id.index);
  if (!history_.was_dropped_late()) return;
  for (const balance::ServerInfo& other : pool_.shared().servers(now)) {
    if (may_be_one_server(failed, other)) slot_request_.avoid.set(other.id.index);
  }
}

// If one address family's packets are being lost, a name's many addresses in it could use up every retry.
void RetryPolicy::postpone_family(const Server& failed, Instant now) {
  RetryHistory::Servers same_family;
  bool has_other_family = false;
  for (const balance::ServerInfo& other : pool_.shared().servers(now)) {
    if (other.source != failed.authority || slot_request_.avoid[other.id.index]) continue;
    const bool is_same = other.address.family() == failed.address.family();
    same_family[other.id.index] = is_same;
    has_other_family |= !is_same;
  }
  if (!has_other_family) return;
  history_.postpone(same_family);
  slot_request_.avoid |= same_family;
}

}  // namespace proxyd::backend
