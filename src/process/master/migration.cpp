#include "process/master/migration.h"

#include <algorithm>
#include <map>

namespace proxyd::master {
namespace {

using control::Json;

// The field may be missing, as any may between builds. An entry then counts as drained if all its servers
// are.
Json drained_entries_of(const Json& report) {
  if (!report["drained_entries"].is_null()) return report["drained_entries"];
  std::map<std::string, bool> all_drained;
  for (const Json& server : report["servers"].items()) {
    const std::string& state = server["state"].text();
    bool& drained = all_drained.try_emplace(server["source"].text(), true).first->second;
    drained = drained && (state == "drained" || state == "draining");
  }
  Json entries = Json::array();
  for (const auto& [entry, drained] : all_drained) {
    if (drained) entries.push(entry);
  }
  return entries;
}

// Whether a new board would have this server in the same state.
bool is_as_configured(const Json& server) {
  return server["state"].text() == "up" && server["address"].text() == server["source"].text();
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
    if (std::ranges::all_of(report["servers"].items(), is_as_configured)) continue;
    states.push(Json::object({{"backend", backend},
                              {"drained_entries", drained_entries_of(report)},
                              {"servers", report["servers"]}}));
  }
  return states;
}

}  // namespace proxyd::master
