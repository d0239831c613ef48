#include "handlers/jobs/redis/replies.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::jobs::redis {
namespace {

// Reads an array's elements in order. An element that is missing or has the wrong type clears `valid`.
class ArrayReader {
 public:
  ArrayReader(Value array, bool& valid) : elements_(std::move(array.elements)), valid_(valid) {}

  bool empty() const { return next_ == elements_.size(); }
  ArrayReader array() { return {take(Value::Type::array), valid_}; }
  std::string text() { return take(Value::Type::text).text; }
  int64_t integer() { return take(Value::Type::integer).integer; }

  template <class Enum>
  Enum enum_value(Enum last) {
    const int64_t number = integer();
    valid_ = valid_ && number >= 0 && number <= static_cast<int64_t>(last);
    return valid_ ? static_cast<Enum>(number) : last;
  }
  // A negative duration means never.
  Duration duration() {
    const std::chrono::microseconds time(integer());
    constexpr auto kMax = std::chrono::floor<std::chrono::microseconds>(2 * kForever);
    return time.count() < 0 ? kForever : Duration(std::min(time, kMax));
  }
  WallTime time() { return WallTime(std::chrono::floor<std::chrono::milliseconds>(duration())); }
  Id id() {
    const std::optional<Id> id = Id::parse(text());
    valid_ = valid_ && id;
    return id.value_or(Id());
  }

 private:
  Value take(Value::Type type) {
    Value value = empty() ? Value() : std::move(elements_[next_++]);
    valid_ = valid_ && value.type == type;
    return value;
  }

  std::vector<Value> elements_;
  size_t next_ = 0;
  bool& valid_;
};

Job read_job(ArrayReader fields) {
  Job job;
  job.status.id = fields.id();
  job.status.state = fields.enum_value(State::cancelled);
  job.status.priority = fields.enum_value(config::Priority::low);
  job.status.attempts = static_cast<uint32_t>(fields.integer());
  job.status.received = fields.time();
  job.status.changed = fields.time();
  job.status.due = fields.time();
  job.status.answer_status = static_cast<uint16_t>(fields.integer());
  job.status.answer_state = fields.enum_value(AnswerState::no_room);
  job.status.error = fields.text();
  job.status.summary = fields.text();
  job.content.head = fields.text();
  job.content.body = fields.text();
  return job;
}

QueueStats read_stats(ArrayReader numbers) {
  QueueStats stats;
  if (numbers.empty()) return stats;
  for (uint64_t* number :
       {&stats.queued, &stats.running, &stats.done, &stats.dead, &stats.cancelled, &stats.bytes})
    *number = static_cast<uint64_t>(numbers.integer());
  stats.oldest = numbers.duration();
  return stats;
}

Error error_from(std::string_view text) {
  constexpr std::string_view kOwnPrefix = "PROXYD ";
  if (text.starts_with(kOwnPrefix)) return {std::string(text.substr(kOwnPrefix.size()))};
  if (text.starts_with("OOM "))
    return {"the server is out of memory (OOM): it has reached maxmemory", ENOMEM};
  return {concat("the server answered: ", text)};
}

}  // namespace

Result<Reply> read_reply(Value value) {
  if (value.is_error()) return error_from(value.text);
  bool valid = true;
  ArrayReader parts(std::move(value), valid);
  Reply reply;
  reply.outcome = parts.enum_value(kLastOutcome);
  reply.count = static_cast<uint64_t>(parts.integer());
  reply.next_due = std::min(parts.duration(), kForever);
  reply.stats = read_stats(parts.array());
  for (ArrayReader jobs = parts.array(); !jobs.empty();) reply.jobs.push_back(read_job(jobs.array()));
  reply.found_no_queue = parts.integer() != 0;
  if (!valid) return Error{"the server's answer is not one that the script gives"};
  return reply;
}

}  // namespace proxyd::jobs::redis
