#include "handlers/jobs/redis/replies.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::jobs::redis {
namespace {

// Takes an array's elements in turn. One that is missing or of another type clears `sound`.
class Elements {
 public:
  Elements(Value array, bool& sound) : elements_(std::move(array.elements)), sound_(sound) {}

  bool empty() const { return next_ == elements_.size(); }
  Elements array() { return {take(Value::Type::array), sound_}; }
  std::string text() { return take(Value::Type::text).text; }
  int64_t integer() { return take(Value::Type::integer).integer; }

  template <class Enum>
  Enum up_to(Enum last) {
    const int64_t number = integer();
    sound_ = sound_ && number >= 0 && number <= static_cast<int64_t>(last);
    return sound_ ? static_cast<Enum>(number) : last;
  }
  // A negative one means never.
  Duration duration() {
    const std::chrono::microseconds time(integer());
    constexpr auto kLongest = std::chrono::floor<std::chrono::microseconds>(2 * kForever);
    return time.count() < 0 ? kForever : Duration(std::min(time, kLongest));
  }
  WallTime time() { return WallTime(std::chrono::floor<std::chrono::milliseconds>(duration())); }
  Id id() {
    const std::optional<Id> id = Id::parse(text());
    sound_ = sound_ && id;
    return id.value_or(Id());
  }

 private:
  Value take(Value::Type type) {
    Value value = empty() ? Value() : std::move(elements_[next_++]);
    sound_ = sound_ && value.type == type;
    return value;
  }

  std::vector<Value> elements_;
  size_t next_ = 0;
  bool& sound_;
};

Job read_job(Elements fields) {
  Job job;
  job.status.id = fields.id();
  job.status.state = fields.up_to(State::cancelled);
  job.status.priority = fields.up_to(config::Priority::low);
  job.status.attempts = static_cast<uint32_t>(fields.integer());
  job.status.received = fields.time();
  job.status.changed = fields.time();
  job.status.due = fields.time();
  job.status.answer_status = static_cast<uint16_t>(fields.integer());
  job.status.answer_state = fields.up_to(AnswerState::no_room);
  job.status.error = fields.text();
  job.status.summary = fields.text();
  job.content.head = fields.text();
  job.content.body = fields.text();
  return job;
}

QueueStats read_stats(Elements figures) {
  QueueStats stats;
  if (figures.empty()) return stats;
  for (uint64_t* figure :
       {&stats.queued, &stats.running, &stats.done, &stats.dead, &stats.cancelled, &stats.bytes})
    *figure = static_cast<uint64_t>(figures.integer());
  stats.oldest = figures.duration();
  return stats;
}

Error refusal(std::string_view text) {
  constexpr std::string_view kOwn = "PROXYD ";
  if (text.starts_with(kOwn)) return {std::string(text.substr(kOwn.size()))};
  if (text.starts_with("OOM "))
    return {"the server is out of memory (OOM): it has reached maxmemory", ENOMEM};
  return {concat("the server answered: ", text)};
}

}  // namespace

Result<Reply> read_reply(Value value) {
  if (value.is_error()) return refusal(value.text);
  bool sound = true;
  Elements parts(std::move(value), sound);
  Reply reply;
  reply.outcome = parts.up_to(kLastOutcome);
  reply.count = static_cast<uint64_t>(parts.integer());
  reply.next_due = std::min(parts.duration(), kForever);
  reply.stats = read_stats(parts.array());
  for (Elements jobs = parts.array(); !jobs.empty();) reply.jobs.push_back(read_job(jobs.array()));
  reply.found_no_queue = parts.integer() != 0;
  if (!sound) return Error{"the server's answer is not one that the script gives"};
  return reply;
}

}  // namespace proxyd::jobs::redis
