#include "handlers/jobs/redis/scripts.h"

#include <array>

#include "core/base/text.h"

namespace proxyd::jobs::redis {
namespace {

// Appends a script call's arguments: the name of a function in the script's `operations` table, the constants
// that layout.lua reads, and the function's parameters.
class Arguments {
 public:
  Arguments(Command& command, const StoreSettings& settings) : command_(command), settings_(settings) {}

  void operator()(const op::Submit& submit) {
    call("submit", submit.id, submit.priority, submit.key, submit.fingerprint, submit.summary, submit.request,
         submit.client, submit.has_share, settings_.max_queued(submit.priority),
         settings_.max_bytes(submit.priority), settings_.max_bytes_with_answers(),
         settings_.share_of_jobs(submit.priority), settings_.share_of_bytes(submit.priority),
         settings_.share_of_bytes());
  }
  void operator()(const op::Get& get) { call("get", get.id, get.with_answer); }
  void operator()(const op::Cancel& cancel) { call("cancel", cancel.id); }
  void operator()(const op::Renew& renew) {
    call("renew", renew.id, renew.lease, settings_.visibility_timeout);
  }
  void operator()(const op::EndLease& end_lease) {
    call("end_lease", end_lease.id, end_lease.lease, end_lease.verdict, end_lease.delay,
         end_lease.answer_status, end_lease.error, end_lease.answer_state, end_lease.answer,
         settings_.max_bytes_with_answers(), settings_.share_of_bytes(), settings_.max_excess(),
         settings_.share_with_one_answer());
  }
  void operator()(const op::Lease& lease) {
    call("lease", lease.lease, lease.limit, settings_.visibility_timeout);
  }
  void operator()(const op::List& list) {
    const int64_t from_ms = list.received_from.time_since_epoch() / std::chrono::milliseconds(1);
    list.state ? call("list", *list.state, list.limit, from_ms) : call("list", "all", list.limit, from_ms);
  }
  void operator()(const op::Retry& retry) { call("retry", retry.id); }
  void operator()(const op::Purge& purge) {
    purge.id ? call("purge", *purge.id) : call("purge_all", purge.state);
  }
  void operator()(const op::Maintain& /*maintain*/) { call("maintain", settings_.keep); }

  template <class... Parameters>
  void call(std::string_view name, const Parameters&... parameters) {
    add(name);
    for (const uint64_t constant : {uint64_t{kFormatVersion}, uint64_t{op::kChunk}, kJobOverhead})
      add(constant);
    add(-kFirstTurn);
    add(kClockTolerance);
    (add(parameters), ...);
  }

 private:
  void add(std::string_view text) { command_.add(text); }
  void add(const Id& id) { add(id.text()); }
  void add(const Content& content) {
    add(content.head);
    add(content.body);
  }
  void add(Duration time) {
    add(std::chrono::ceil<std::chrono::microseconds>(std::clamp(time, Duration{}, kForever)).count());
  }
  template <class Number>
  requires std::integral<Number> || std::is_enum_v<Number>
  void add(Number number) { command_.add_number(static_cast<uint64_t>(number)); }

  Command& command_;
  const StoreSettings& settings_;
};

}  // namespace

Scripts::Scripts(std::string_view queue) : version_key_(concat("proxyd:{", queue, "}:version")) {}

Result<> Scripts::load(Connection& connection) {
  const std::string strict = concat("#!lua\n", script_text());
  const std::string allow_oom = concat("#!lua flags=allow-oom\n", script_text());
  const std::array commands{Command{"SCRIPT", "LOAD", strict}, Command{"SCRIPT", "LOAD", allow_oom}};
  const Result<std::vector<Value>> digests = connection.pipeline(commands);
  if (!digests) return digests.error();
  for (const Value& digest : *digests) {
    if (digest.is_error())
      return connection.failure(concat("cannot load a script for Redis 7.0 or later: ", digest.text));
  }
  strict_digest_ = digests->front().text;
  allow_oom_digest_ = digests->back().text;
  return {};
}

Command Scripts::call(std::string_view digest) const { return {"EVALSHA", digest, "1", version_key_}; }

Command Scripts::open_command() const {
  Command command = call(allow_oom_digest_);
  Arguments(command, StoreSettings{}).call("open");
  return command;
}

Command Scripts::command_for(const Operation& operation, const StoreSettings& settings) const {
  Command command = call(std::holds_alternative<op::Submit>(operation) ? strict_digest_ : allow_oom_digest_);
  std::visit(Arguments(command, settings), operation);
  return command;
}

}  // namespace proxyd::jobs::redis
