#include "services/balance/recent_failures.h"

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

// All workers share the cache line of `answered_at_`, so they write it at most this often.
constexpr Duration kAnswerTimeStep = 100ms;
// A server that has responded within this time is working for other requests.
constexpr Duration kRecentAnswer = 1s;

}  // namespace

void RecentFailures::note_answer(Instant now) {
  if (now - answered_at_.load(std::memory_order_relaxed) >= kAnswerTimeStep)
    answered_at_.store(now, std::memory_order_relaxed);
}

void RecentFailures::note_head(Instant now) {
  if (!failed_mid_response_) return clear_failures();
  if (head_at_ == Instant()) head_at_ = now;
}

void RecentFailures::note_whole_response() {
  if (failed_mid_response_) clear_failures();
}

void RecentFailures::note_failed_attempt(const FailedAttempt& attempt, Instant now) {
  set_error(attempt.type, attempt.cause, now);
  cannot_connect_ = !attempt.was_sent;
  failed_mid_response_ = attempt.was_cut_off;
  head_at_ = {};
  if (!any()) run_began_ = now;
  if (!attempt.is_repeat || !any()) ++requests_;
}

void RecentFailures::note_failed_check(std::string_view cause, Instant now) {
  set_error("health_check_failed", cause, now);
}

// A passed check shows only that the server accepts connections, not how it handles other requests.
void RecentFailures::note_passed_check() {
  if (cannot_connect_) clear_failures();
}

void RecentFailures::clear_failures() {
  cannot_connect_ = failed_mid_response_ = false;
  publish(requests_, 0U);
}

void RecentFailures::reset() {
  clear_failures();
  answered_at_ = failed_at_ = {};
}

bool RecentFailures::is_failing(Instant now) const {
  if (!any()) return false;
  if (failed_mid_response_) {
    // A streaming response may never complete, so one that has lasted a while counts as a success.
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
