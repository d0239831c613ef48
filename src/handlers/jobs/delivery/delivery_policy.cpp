#include "handlers/jobs/delivery/delivery_policy.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "handlers/jobs/field_names.h"
#include "handlers/jobs/status_json.h"
#include "protocol/http/date.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestAsked = 1h;  // unless `max_backoff` is longer

void replace(http::Fields& fields, std::string_view name, std::string_view value) {
  fields.remove_if([name](const http::Field& field) { return http::names_look_alike(field.name, name); });
  fields.add(name, fields.arena().copy(value));
}

}  // namespace

Verdict verdict_on(const config::JobQueue& queue, uint16_t status) {
  const auto has_status = [status](const config::StatusRange& range) { return range.contains(status); };
  if (std::ranges::any_of(queue.success, has_status)) return Verdict::done;
  return status == 408 || status == 429 || status / 100 == 5 ? Verdict::retry : Verdict::dead;
}

Duration delay_asked_by(std::string_view retry_after, WallTime now) {
  constexpr std::chrono::seconds kLongest = std::chrono::floor<std::chrono::seconds>(kForever);
  if (!retry_after.empty() && std::ranges::all_of(retry_after, is_digit)) {
    const auto most = static_cast<uint64_t>(kLongest.count());
    return std::chrono::seconds(std::min(parse_decimal(retry_after).value_or(most), most));
  }
  const auto date = http::parse_date(retry_after);
  if (!date) return {};
  // In seconds first, since a far date does not fit in nanoseconds.
  return std::clamp(*date - std::chrono::floor<std::chrono::seconds>(now), 0s, kLongest);
}

Duration retry_delay(const config::JobQueue& queue, uint32_t attempt, Duration asked, uint64_t random) {
  constexpr uint32_t kMostDoublings = 63;
  Duration delay = queue.backoff;
  for (uint32_t step = 1; step < std::min(attempt, kMostDoublings) && delay < queue.max_backoff; ++step)
    delay *= 2;
  delay = std::min(delay, queue.max_backoff);
  // A quarter either way.
  delay += Duration(random % static_cast<uint64_t>(delay.count() / 2 + 1)) - delay / 4;
  return std::max(std::min(delay, queue.max_backoff),
                  std::min(asked, std::max(queue.max_backoff, kLongestAsked)));
}

uint64_t room_for_deliveries(uint32_t consumers, const Load& load) {
  uint64_t room = subtract_or_zero(consumers, load.own);
  if (!load.slots) return room;
  // With no server in service, an attempt ends at once and says why.
  if (*load.slots > 0)
    room = std::min(room, load.waiting > 0 ? 0 : subtract_or_zero(*load.slots, load.in_use));
  return std::min(room, std::max(subtract_or_zero(*load.slots / 2, load.own + load.others),
                                 subtract_or_zero(1, load.own)));
}

bool is_past_hope(const config::JobQueue& queue, uint32_t attempt) {
  constexpr uint64_t kSpareAttempts = 3;
  return attempt > queue.attempts + kSpareAttempts;
}

void address_to_backend(http::RequestHead& head, const Status& job, uint64_t body_size) {
  // A stored target may start as a host would. A backslash is escaped, since the routes saw it as part of a
  // name.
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
