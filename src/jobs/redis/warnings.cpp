#include "jobs/redis/warnings.h"

#include <array>

#include "base/text.h"

namespace proxyd::jobs::redis {
namespace {

// Each is empty if the server would not say.
struct Settings {
  std::string_view aof_enabled;
  std::string_view appendfsync;
  std::string_view maxmemory;
  std::string_view maxmemory_policy;
};

std::string_view info_field(const Value& info, std::string_view name) {
  for (std::string_view rest = info.text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_until(line, ':') == name) return take_until(line, '\r');
  }
  return {};
}

std::string persistence_warning(const Settings& settings) {
  if (settings.aof_enabled == "0") {
    return "the server does not persist its data (appendonly no), so its restart loses every job since its "
           "last snapshot, if it makes any; set appendonly yes and appendfsync always";
  }
  if (settings.aof_enabled.empty())
    return "cannot tell whether the server persists its data, since INFO is forbidden";
  if (settings.appendfsync.empty()) {
    return "cannot read appendfsync, since CONFIG is forbidden; unless it is always, a crash of the server's "
           "machine can lose the latest jobs";
  }
  if (settings.appendfsync == "always") return {};
  return concat("appendfsync is ", settings.appendfsync, ", so a crash of the server's machine can lose ",
                settings.appendfsync == "everysec" ? "the last second or two" : "the last half minute or so",
                " of jobs; set appendfsync always");
}

// No key of a queue's has a time to live, so the volatile policies spare them.
std::string eviction_warning(const Settings& settings) {
  if (settings.maxmemory == "0" || !settings.maxmemory_policy.starts_with("allkeys")) return {};
  return concat("maxmemory-policy is ", settings.maxmemory_policy,
                ", so the server may evict jobs when it is full; set maxmemory-policy noeviction");
}

}  // namespace

Result<std::vector<std::string>> ask_for_warnings(Connection& connection) {
  // Hosted servers often forbid CONFIG, so INFO is asked for all that it tells.
  const std::array questions{Command{"INFO"}, Command{"CONFIG", "GET", "appendfsync"}};
  const Result<std::vector<Value>> answers = connection.pipeline(questions);
  if (!answers) return answers.error();
  const Value& info = answers->front();
  const std::vector<Value>& config = answers->back().elements;
  const Settings settings{.aof_enabled = info_field(info, "aof_enabled"),
                          .appendfsync = config.empty() ? std::string_view() : config.back().text,
                          .maxmemory = info_field(info, "maxmemory"),
                          .maxmemory_policy = info_field(info, "maxmemory_policy")};
  std::vector<std::string> warnings;
  for (const std::string& warning : {persistence_warning(settings), eviction_warning(settings)}) {
    if (!warning.empty()) warnings.push_back(connection.failure(warning).message);
  }
  return warnings;
}

}  // namespace proxyd::jobs::redis
