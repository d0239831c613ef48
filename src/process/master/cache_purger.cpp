#include "process/master/cache_purger.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "services/control/purge_command.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

// The query is left out, since it may hold a credential.
void log_purge(control::PurgeCommand command) {
  if (const size_t query = command.value.find('?'); query != kNowhere && command.kind != "tag")
    command.value.replace(query + 1, kNowhere, "...");
  telemetry::log(telemetry::Level::info, concat("proxyctl purged from the cache: ", command.describe()));
}

}  // namespace

void CachePurger::purge(const SharedJson& details, control::Server::Reply reply) {
  if (children_.is_migrating())
    return postponed_.push_back([this, details, reply] { purge(details, reply); });
  queries_.ask(control::topic::kPurge, *details, kPurgeTimeout,
               [this, details, reply = std::move(reply), generation = supervisor_.generation(),
                needed_migration = children_.needs_migration()](const Result<Json>& outcome) {
                 // The worker's store may have been replaced meanwhile. It knows of that only after a reload.
                 const bool has_moved =
                     children_.is_migrating() || children_.needs_migration() != needed_migration;
                 if (has_moved || (!outcome && supervisor_.generation() != generation))
                   return purge(details, reply);
                 if (!outcome) return reply(outcome);
                 log_purge(control::PurgeCommand::from_json(*details));
                 Json result = *details;
                 if (const Json& fleet = json::field(*outcome, "fleet"); !fleet.is_null())
                   result["fleet"] = fleet;
                 reply(result);
               });
}

void CachePurger::advance() {
  if (children_.is_migrating()) return;
  for (const auto& command : std::exchange(postponed_, {})) command();
}

}  // namespace proxyd::master
