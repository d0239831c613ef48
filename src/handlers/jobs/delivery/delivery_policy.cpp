#include "handlers/jobs/delivery/delivery_policy.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "handlers/jobs/field_names.h"
#include "handlers/jobs/status_json.h"
#include "protocol/http/date.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaxRetryAfter = 1h;  // unless `max_backoff` is longer

void replace(http::Fields& fields, std::string_view name, std::string_view value) {
  fields.remove_if([name](const http::Field& field) { return http::names_look_alike(field.name, name); });
  fields.add(name, fields.arena().copy(value));
}

}  // namespace

Verdict verdict_for(const config::JobQueue& queue, uint16_t status) {
  const auto has_status = [status](const config::StatusRange& range) { return range.contains(status); };
  if (std::ranges::any_of(queue.success, has_status)) return Verdict::done;
  return status == 408 || status == 429 || status / 100 == 5 ? Verdict::retry : Verdict::dead;
}

Duration parse_retry_after(std::string_view retry_after, WallTime now) {
  constexpr std::chrono::seconds kMax = std::chrono::floor<std::chrono::seconds>(kForever);
  if (!retry_after.empty() && std::ranges::all_of(retry_after, is_digit)) {
    const auto limit = static_cast<uint64_t>(kMax.count());
    return std::chrono::seconds(std::min(parse_decimal(retry_after).value_or(limit), limit));
  }
  const auto date = http::parse_date(retry_after);
  if (!date) return {};
  // Computed in seconds, since a distant date overflows nanoseconds.
  return std::clamp(*date - std::chrono::floor<std::chrono::seconds>(now), 0s, kMax);
}

Duration retry_delay(const config::JobQueue& queue, uint32_t attempt, Duration asked, uint64_t random) {
  constexpr uint32_t kMaxDoublings = 63;
  Duration delay = queue.backoff;
  for (uint32_t step = 1; step < std::min(attempt, kMaxDoublings) && delay < queue.max_backoff; ++step)
    delay *= 2;
  delay = std::min(delay, queue.max_backoff);
  // Add jitter of up to 25% either way.
  delay += Duration(random % static_cast<uint64_t>(delay.count() / 2 + 1)) - delay / 4;
  return std::max(std::min(delay, queue.max_backoff),
                  std::min(asked, std::max(queue.max_backoff, kMaxRetryAfter)));
}

uint64_t allowed_deliveries(uint32_t consumers, const DeliveryLoad& load) {
  uint64_t spare_capacity = subtract_or_zero(consumers, load.own);
  if (!load.slots) return spare_capacity;
  // With no server in service the attempt is allowed, since it fails at once and records the reason.
  if (*load.slots > 0)
    spare_capacity =
        std::min(spare_capacity, load.waiting > 0 ? 0 : subtract_or_zero(*load.slots, load.in_use));
  return std::min(spare_capacity, std::max(subtract_or_zero(*load.slots / 2, load.own + load.others),
                                           subtract_or_zero(1, load.own)));
}

bool exceeds_hard_attempt_limit(const config::JobQueue& queue, uint32_t attempt) {
  constexpr uint64_t kSpareAttempts = 3;
  return attempt > queue.attempts + kSpareAttempts;
}

void prepare_for_delivery(http::RequestHead& head, const Status& job, uint64_t body_size) {
  // A stored target that starts with "//" or "/\" could be read as naming a host. The backslash is escaped
  // and not removed, since routing treated it as part of a path segment.
  while (head.target.starts_with("//")) head.target.remove_prefix(1);
  if (head.target.starts_with("/\\")) head.target = head.fields.arena().join({"/%5C", head.target.substr(2)});
  const std::string_view key = head.fields.joined(kKeyField);
  replace(head.fields, kKeyField, key.empty() ? job.id.text() : key);
  replace(head.fields, kIdField, job.id.text());
  replace(head.fields, kAttemptField, Digits(job.attempts).view());
  replace(head.fields, kReceivedField, format_time(job.received));
  const bool expects_body = head.method == "POST" || head.method == "PUT" || head.method == "PATCH";
  head.framing = {.has_body = body_size > 0};
  if (body_size > 0 || expects_body) head.framing.content_length = body_size;
}

}  // namespace proxyd::jobs
