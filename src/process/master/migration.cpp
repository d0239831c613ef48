#include "process/master/migration.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace proxyd::master {
namespace {

// Another build may omit the field. An entry then counts as drained if all its servers are drained.
Json drained_entries_of(const Json& report) {
  if (!json::field(report, "drained_entries").is_null()) return json::field(report, "drained_entries");
  std::map<std::string, bool> all_drained;
  for (const Json& server : json::items(report, "servers")) {
    const std::string& state = json::text(server, "state");
    bool& drained = all_drained.try_emplace(json::text(server, "source"), true).first->second;
    drained = drained && (state == "drained" || state == "draining");
  }
  Json entries = Json::array();
  for (const auto& [entry, drained] : all_drained) {
    if (drained) entries.push_back(entry);
  }
  return entries;
}

// True if a fresh SharedBackend would give this server the same state.
bool is_as_configured(const Json& server) {
  return json::text(server, "state") == "up" && json::text(server, "address") == json::text(server, "source");
}

}  // namespace

Migration::Migration(const MasterContext& context)
    : children_(context.children),
      supervisor_(context.supervisor),
      backend_query_(context.queries, supervisor_.deployment().config, BackendQuery::Purpose::migration) {
  children_.set_migrating(true);
}

Result<bool> Migration::is_ready() const {
  if (backend_query_.is_complete()) return true;
  const auto is_old = [this](const WorkerPtr& worker) {
    return worker->offered() <= supervisor_.generation();
  };
  if (!backend_query_.finished() && std::ranges::any_of(children_.workers(), is_old)) return false;
  return Error{"no old worker said which servers are drained"};
}

Json Migration::server_states() const {
  Json states = Json::array();
  for (const auto& [backend, report] : backend_query_.reports()) {
    if (std::ranges::all_of(json::items(*report, "servers"), is_as_configured)) continue;
    states.push_back(Json::object({{"backend", backend},
                                   {"drained_entries", drained_entries_of(*report)},
                                   {"servers", json::field(*report, "servers")}}));
  }
  return states;
}

}  // namespace proxyd::master
