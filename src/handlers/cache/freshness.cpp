#include "handlers/cache/freshness.h"

#include "protocol/http/cache_control.h"
#include "protocol/http/date.h"

namespace proxyd::cache {
namespace {

using http::CacheControl;
using http::FieldId;
using std::chrono::seconds;
using std::chrono::sys_seconds;
using telemetry::CacheReason;

constexpr seconds kLongestGuess = std::chrono::hours(24);
// Workers read the clock at slightly different times.
constexpr Duration kClockSlack = seconds(2);

// RFC 9110, section 15.1.
constexpr auto kHeuristicStatuses =
    std::to_array<uint16_t>({200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501});

// Dates may be further apart than a Duration can hold.
seconds time_between(sys_seconds earlier, sys_seconds later) {
  return std::clamp(later - earlier, seconds(0), http::kLongestDelta);
}

// The caching fields of one response.
struct Rules {
  Rules(const http::ResponseHead& response, WallTime now) : head(response), fields(response.fields) {
    const auto targeted = CacheControl::parse_targeted(fields.joined("CDN-Cache-Control"), fields.arena());
    is_targeted = targeted.has_value();
    control = targeted ? *targeted : CacheControl::parse(fields.joined("Cache-Control"), fields.arena());
    date = http::parse_date(fields.value_of(FieldId::date)).value_or(std::chrono::floor<seconds>(now));
  }

  bool is_marked_shared() const { return control.is_public || control.s_maxage; }
  bool allows_heuristic() const {
    return control.is_public || std::ranges::count(kHeuristicStatuses, head.status) > 0;
  }
  bool has_validator() const {
    return may_validate(head.status) && (fields.has("ETag") || fields.has("Last-Modified"));
  }

  const http::ResponseHead& head;
  const http::Fields& fields;
  CacheControl control;
  bool is_targeted;
  sys_seconds date;
};

bool is_stream(const http::ResponseHead& head) {
  return head.opens_tunnel() || head.is_live() || head.fields.find(FieldId::x_accel_redirect) != nullptr ||
         equals_ignoring_case(head.fields.value_of(FieldId::x_accel_buffering), "no") ||
         head.fields.has("Trailer");
}

// A page that starts a session is likely to have that session's secrets in it too.
bool sets_own_cookie(const Rules& rules) {
  const auto sets = [&rules](std::string_view name) {
    return rules.fields.has(name) && !http::list_has(rules.control.unshared_fields, name);
  };
  return !rules.is_marked_shared() && (sets("Set-Cookie") || sets("Set-Cookie2"));
}

CacheReason find_prohibition(const Rules& rules) {
  const http::ResponseHead& head = rules.head;
  const CacheControl& control = rules.control;
  if (is_stream(head)) return CacheReason::streaming;
  if (!may_store_status(head.status)) return CacheReason::status;
  if (control.must_understand ? http::reason_phrase(head.status).empty() : control.no_store)
    return CacheReason::no_store;
  if (control.is_private) return CacheReason::is_private;
  if (sets_own_cookie(rules)) return CacheReason::set_cookie;
  if (http::list_has(rules.fields.joined("Vary"), "*")) return CacheReason::vary;
  return head.framing.ends_at_close ? CacheReason::no_length : CacheReason::none;
}

std::optional<seconds> stated_lifetime(const Rules& rules) {
  const CacheControl& control = rules.control;
  if (control.no_cache) return seconds(0);
  if (control.s_maxage || control.max_age) return control.s_maxage ? control.s_maxage : control.max_age;
  if (rules.is_targeted || !rules.fields.has("Expires")) return {};
  const std::optional<sys_seconds> expires = http::parse_date(rules.fields.joined("Expires"));
  return expires ? time_between(rules.date, *expires) : seconds(0);
}

// An application that knows only Pragma means by it what no-cache means.
Duration guessed_lifetime(const Rules& rules, const Options& options, Duration initial_age) {
  if (!rules.is_targeted && !rules.fields.has("Cache-Control") &&
      http::list_has(rules.fields.joined("Pragma"), "no-cache"))
    return {};
  if (options.ttl) {
    for (const Ttl& ttl : *options.ttl) {
      if (ttl.statuses.contains(rules.head.status))
        return ttl.lifetime > Duration() ? initial_age + ttl.lifetime : Duration();
    }
    return {};
  }
  const std::optional<sys_seconds> modified = http::parse_date(rules.fields.joined("Last-Modified"));
  if (!modified || !rules.allows_heuristic()) return {};
  return std::min(time_between(*modified, rules.date) / 10, kLongestGuess);
}

Freshness freshness_of(const Rules& rules, std::optional<seconds> stated, const Options& options,
                       WallTime now, Duration delay) {
  const CacheControl& control = rules.control;
  Freshness freshness{.received_at = now};
  const seconds age = http::parse_age(rules.fields.joined("Age"));
  freshness.initial_age =
      std::max<Duration>(time_between(rules.date, std::chrono::floor<seconds>(now)), age + delay);
  // A Date is up to a second early, and may be from when the backend began.
  freshness.delay = std::min<Duration>(freshness.initial_age - age, delay + seconds(1));
  freshness.lifetime = stated ? *stated : guessed_lifetime(rules, options, freshness.initial_age);
  if (!control.must_revalidate && !control.proxy_revalidate && !control.no_cache) {
    if (control.stale_while_revalidate) freshness.stale_while_revalidate = *control.stale_while_revalidate;
    if (control.stale_if_error) freshness.stale_if_error = *control.stale_if_error;
    freshness.takes_stale_settings = !control.s_maxage && freshness.lifetime > Duration() ? 1 : 0;
  }
  // `max-age=0` with a validator is what frameworks send with a user's own page.
  const bool is_meant_for_reuse =
      stated > seconds(0) || rules.is_marked_shared() || freshness.stale_while_revalidate > Duration();
  freshness.suits_credentials = stated && is_meant_for_reuse ? 1 : 0;
  freshness.suits_authorization = rules.is_marked_shared() || control.must_revalidate ? 1 : 0;
  return freshness;
}

}  // namespace

// If the clock has been set back, the age is not known.
bool Freshness::is_fresh(WallTime now) const {
  return time_left(now) > Duration() && now + kClockSlack >= received_at;
}

bool Freshness::allows_stale(Duration stated, Duration of_route, WallTime now) const {
  const Duration window = stated != kUnstated ? stated : takes_stale_settings != 0 ? of_route : Duration();
  return window > Duration() && -time_left(now) <= window;
}

Assessment assess(const http::ResponseHead& head, const Options& options, const Credentials& credentials,
                  WallTime now, Duration delay) {
  const Rules rules(head, now);
  if (const CacheReason prohibition = find_prohibition(rules); prohibition != CacheReason::none)
    return {prohibition};
  const std::optional<seconds> stated = stated_lifetime(rules);
  const Freshness freshness = freshness_of(rules, stated, options, now, delay);
  const bool is_useful = freshness.is_fresh_for_waiters(now) ||
                         freshness.allows_stale_while_revalidating(options, now) ||
                         freshness.allows_stale_if_error(options, now) ||
                         (rules.has_validator() && (stated || rules.allows_heuristic()));
  if (!is_useful) return {CacheReason::no_lifetime};
  if (!freshness.suits(credentials))
    return {credentials.has_authorization ? CacheReason::authorization : CacheReason::credentials};
  return {CacheReason::none, freshness, rules.control.unshared_fields};
}

}  // namespace proxyd::cache
