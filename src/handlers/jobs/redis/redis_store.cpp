#include <algorithm>

#include "handlers/jobs/redis/durability.h"
#include "handlers/jobs/redis/replication.h"
#include "handlers/jobs/redis/replies.h"
#include "handlers/jobs/redis/scripts.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs {
namespace redis {
namespace {

// How often the server's settings are queried when no job is submitted. These queries only keep the warnings
// current.
constexpr Duration kSettingsPeriod = std::chrono::seconds(1);

bool is_submit(const Operation& operation) { return std::holds_alternative<op::Submit>(operation); }

bool accepts_a_job(std::span<const Operation> batch, std::span<const Reply> replies) {
  for (size_t i = 0; i < batch.size(); ++i) {
    if (is_submit(batch[i]) && replies[i].outcome == Outcome::ok) return true;
  }
  return false;
}

bool lacks_script(const Value& value) { return value.is_error() && value.text.starts_with("NOSCRIPT"); }

// A Store in Redis. Each operation is one call of the Lua script, and a batch is one pipeline.
class RedisStore final : public Store {
 public:
  RedisStore(Connection connection, std::string_view queue)
      : connection_(std::move(connection)), scripts_(queue) {}

  Result<> open();
  Result<std::vector<Reply>> run(std::span<const Operation> batch, const StoreSettings& settings) override;
  std::vector<std::string> warnings() const override;
  ipc::SyncDefect sync_defect() const override {
    return needs_sync_ ? durability_.sync_defect() : ipc::SyncDefect::none;
  }

 private:
  Result<std::vector<Reply>> run_all(std::span<const Operation> batch, const StoreSettings& settings);
  Result<std::vector<Reply>> run_all_but_submits(std::span<const Operation> batch,
                                                 const StoreSettings& settings);
  Result<std::vector<Value>> send(std::span<const Operation> batch, const StoreSettings& settings);
  Result<std::vector<Value>> send_reloading(std::span<const Operation> batch, const StoreSettings& settings);
  void release_leases(std::span<const Operation> batch, std::span<const Reply> replies,
                      const StoreSettings& settings);

  Connection connection_;
  Scripts scripts_;
  DurabilityCheck durability_;
  ReplicationCheck replication_;
  bool needs_sync_ = true;
};

Result<> RedisStore::open() {
  if (Result<> loaded = scripts_.load(connection_); !loaded) return loaded;
  Result<Value> value = connection_.execute(scripts_.open_command());
  if (!value) return value.error();
  if (const Result<Reply> reply = read_reply(std::move(*value)); !reply)
    return connection_.failure(reply.error().message, reply.error().code);
  return durability_.refresh(connection_, {});
}

std::vector<std::string> RedisStore::warnings() const {
  std::vector<std::string> warnings = durability_.warnings(needs_sync_);
  if (needs_sync_ && !replication_.warning().empty()) warnings.emplace_back(replication_.warning());
  for (std::string& warning : warnings) warning = connection_.failure(warning).message;
  return warnings;
}

Result<std::vector<Reply>> RedisStore::run(std::span<const Operation> batch, const StoreSettings& settings) {
  if (const Result<> is_current = connection_.check_primary(); !is_current) return is_current.error();
  needs_sync_ = settings.is_durable;
  const bool promises_sync = needs_sync_ && std::ranges::any_of(batch, is_submit);
  const Result<> asked = durability_.refresh(connection_, promises_sync ? Duration() : kSettingsPeriod);
  if (!asked) return asked.error();
  return promises_sync && sync_defect() != ipc::SyncDefect::none ? run_all_but_submits(batch, settings)
                                                                 : run_all(batch, settings);
}

Result<std::vector<Reply>> RedisStore::run_all_but_submits(std::span<const Operation> batch,
                                                           const StoreSettings& settings) {
  std::vector<Operation> others;
  std::ranges::remove_copy_if(batch, std::back_inserter(others), is_submit);
  Result<std::vector<Reply>> done = run_all(others, settings);
  if (!done) return done;
  std::vector<Reply> replies;
  auto next = done->begin();
  for (const Operation& operation : batch)
    replies.push_back(is_submit(operation) ? Reply{Outcome::not_durable} : std::move(*next++));
  return replies;
}

Result<std::vector<Reply>> RedisStore::run_all(std::span<const Operation> batch,
                                               const StoreSettings& settings) {
  Result<std::vector<Value>> values = send_reloading(batch, settings);
  if (!values) return values.error();
  std::vector<Reply> replies;
  std::optional<Error> first_error;
  for (Value& value : *values) {
    Result<Reply> reply = read_reply(std::move(value));
    if (!reply && !first_error) first_error = connection_.failure(reply.error().message, reply.error().code);
    replies.push_back(reply ? std::move(*reply) : Reply());
  }
  if (!first_error && needs_sync_ && connection_.has_sentinels() && accepts_a_job(batch, replies)) {
    if (const Result<> confirmed = replication_.confirm(connection_); !confirmed)
      first_error = confirmed.error();
  }
  if (!first_error) return replies;
  release_leases(batch, replies, settings);
  return *first_error;
}

Result<std::vector<Value>> RedisStore::send(std::span<const Operation> batch, const StoreSettings& settings) {
  std::vector<Command> commands;
  for (const Operation& operation : batch) commands.push_back(scripts_.command_for(operation, settings));
  return connection_.pipeline(commands);
}

Result<std::vector<Value>> RedisStore::send_reloading(std::span<const Operation> batch,
                                                      const StoreSettings& settings) {
  Result<std::vector<Value>> values = send(batch, settings);
  if (!values) return values;
  // Only a trailing run of NOSCRIPT errors is resent. If another machine loaded the script in mid-batch,
  // resending the earlier commands would reorder the batch.
  const auto refused = std::ranges::find_if(*values, lacks_script);
  if (refused == values->end() || !std::all_of(refused, values->end(), lacks_script)) return values;
  if (const Result<> loaded = scripts_.load(connection_); !loaded) return loaded.error();
  Result<std::vector<Value>> rest = send(batch.subspan(refused - values->begin()), settings);
  if (!rest) return rest;
  std::ranges::move(*rest, refused);
  return values;
}

// No consumer learns of the leases in a failed batch. If they were left to expire, each job would lose an
// attempt.
void RedisStore::release_leases(std::span<const Operation> batch, std::span<const Reply> replies,
                                const StoreSettings& settings) {
  std::vector<Operation> releases;
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto* lease = std::get_if<op::Lease>(&batch[i]);
    if (lease == nullptr) continue;
    for (const Job& job : replies[i].jobs) {
      op::EndLease end_lease;
      end_lease.id = job.status.id;
      end_lease.lease = lease->lease;
      end_lease.verdict = op::EndLease::Verdict::untried;
      end_lease.answer_status = job.status.answer_status;
      end_lease.error = job.status.error;
      releases.emplace_back(std::move(end_lease));
    }
  }
  std::ignore = send_reloading(releases, settings);
}

}  // namespace
}  // namespace redis

Result<StorePtr> open_redis_store(const config::RedisServer& server, std::string_view queue) {
  // The largest reply is a lease's, which may end with a job of the largest size.
  Result<redis::Connection> connection =
      redis::Connection::open(server, {.max_reply = {2 * config::kLargestJobBody.bytes}});
  if (!connection) return connection.error();
  auto store = std::make_unique<redis::RedisStore>(std::move(*connection), queue);
  if (const Result<> opened = store->open(); !opened) return opened.error();
  return StorePtr(std::move(store));
}

}  // namespace proxyd::jobs
