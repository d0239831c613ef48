#include "services/balance/recent_failures.h"

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

// All workers share the cache line, so they write it seldom.
constexpr Duration kAnswerTimeStep = 100ms;
// A server that has answered this lately is at work for other requests.
constexpr Duration kRecentAnswer = 1s;

}  // namespace

void RecentFailures::note_answer(Instant now) {
  if (now - answered_at_.load(std::memory_order_relaxed) >= kAnswerTimeStep)
    answered_at_.store(now, std::memory_order_relaxed);
}

void RecentFailures::note_head(Instant now) {
  if (!cuts_off_) return forgive();
  if (head_at_ == Instant()) head_at_ = now;
}

void RecentFailures::note_whole_response() {
  if (cuts_off_) forgive();
}

void RecentFailures::note_failed_attempt(const FailedAttempt& attempt, Instant now) {
  set_error(attempt.type, attempt.cause, now);
  cannot_connect_ = !attempt.was_sent;
  cuts_off_ = attempt.was_cut_off;
  head_at_ = {};
  if (!any()) run_began_ = now;
  if (!attempt.is_repeat || !any()) ++requests_;
}

void RecentFailures::note_failed_check(std::string_view cause, Instant now) {
  set_error("health_check_failed", cause, now);
}

// A check shows that the server takes connections, and nothing about what it does with other requests.
void RecentFailures::note_passed_check() {
  if (cannot_connect_) forgive();
}

void RecentFailures::forgive() {
  cannot_connect_ = cuts_off_ = false;
  publish(requests_, 0U);
}

void RecentFailures::reset() {
  forgive();
  answered_at_ = failed_at_ = {};
}

bool RecentFailures::is_failing(Instant now) const {
  if (!any()) return false;
  if (cuts_off_) {
    // A live response may never be whole, so one that has lasted a while counts.
    const bool is_streaming = head_at_ != Instant() && now - head_at_ >= kRecentAnswer;
    return requests_ > 1 && now - run_began_ >= kRecentAnswer && !is_streaming;
  }
  const Instant answered_at = answered_at_;
  return cannot_connect_ || answered_at == Instant() || (requests_ > 1 && now - answered_at >= kRecentAnswer);
}

std::optional<LastError> RecentFailures::last_error(Instant now) const {
  if (failed_at_ == Instant()) return std::nullopt;
  return LastError{std::string(type_.view()), std::string(cause_.view()), now - failed_at_};
}

void RecentFailures::set_error(std::string_view type, std::string_view cause, Instant now) {
  type_ = decltype(type_)(type);
  cause_ = ShortText(cause);
  failed_at_ = now;
}

}  // namespace proxyd::balance
