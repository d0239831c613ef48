#include "handlers/jobs/redis/replication.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::jobs::redis {
namespace {

constexpr std::chrono::milliseconds kReplicaTimeout{1000};
constexpr Duration kPauseAfterTimeout = std::chrono::seconds(10);

}  // namespace

Result<> ReplicationCheck::confirm(Connection& connection) {
  const Result<bool> should_wait = is_worth_waiting(connection);
  if (!should_wait) return should_wait.error();
  uint64_t copies = 0;
  if (*should_wait) {
    const Result<Value> reply = connection.execute({"WAIT", "1", concat(kReplicaTimeout.count())});
    if (!reply) return reply.error();
    if (reply->is_error()) return connection.failure(concat("cannot wait for a replica: ", reply->text));
    copies = static_cast<uint64_t>(std::max<int64_t>(reply->integer, 0));
    if (copies == 0) {
      missed_offset_ = offset_;
      paused_until_ = std::chrono::steady_clock::now() + kPauseAfterTimeout;
    }
  }
  lacks_copy_ = copies == 0;
  return connection.confirm_primary(copies);
}

// A primary answers ROLE with its role, its offset, and the host, port and offset of each connected replica.
Result<bool> ReplicationCheck::is_worth_waiting(Connection& connection) {
  if (may_ask_role_) {
    const Result<Value> role = connection.execute({"ROLE"});
    if (!role) return role.error();
    if (role->elements.size() >= 3 && role->elements[0].text == "master") {
      offset_ = role->elements[1].integer;
      return std::ranges::any_of(role->elements[2].elements, [this](const Value& replica) {
        return replica.elements.size() >= 3 &&
               parse_decimal(replica.elements[2].text).value_or(0) >= static_cast<uint64_t>(missed_offset_);
      });
    }
    if (!role->is_error()) return connection.failure("it is no longer a primary");
    if (!role->text.starts_with("NOPERM") && !role->text.starts_with("ERR"))
      return connection.failure(concat("the server answered: ", role->text));
    may_ask_role_ = false;
  }
  return std::chrono::steady_clock::now() >= paused_until_;
}

std::string_view ReplicationCheck::warning() const {
  return lacks_copy_ ? "no replica acknowledges new jobs, so they are accepted with only the primary's copy"
                     : "";
}

}  // namespace proxyd::jobs::redis
