#include "handlers/jobs/redis/durability.h"

#include "core/base/text.h"

namespace proxyd::jobs::redis {
namespace {

constexpr Duration kPauseAfterRefusal = std::chrono::seconds(10);
constexpr uint64_t kDefaultRewriteMinSize = 64 * kMiB;

std::string_view info_field(std::string_view info, std::string_view name) {
  while (!info.empty()) {
    std::string_view line = take_until(info, '\n');
    if (take_until(line, ':') == name) return take_until(line, '\r');
  }
  return {};
}

}  // namespace

// Hosted servers often forbid CONFIG, and an ACL may forbid CONFIG or INFO, so both are queried for every
// setting that they report.
Result<> DurabilityCheck::refresh(Connection& connection, Duration age) {
  const Instant now = std::chrono::steady_clock::now();
  if (asked_at_ != Instant() && now < asked_at_ + age) return {};
  asked_at_ = now;
  const bool asks_config = now >= config_refused_until_;
  const bool asks_info = now >= info_refused_until_;
  std::vector<Command> commands;
  if (asks_config) {
    commands.push_back({"CONFIG", "GET", "appendonly", "appendfsync", "no-appendfsync-on-rewrite",
                        "auto-aof-rewrite-min-size", "maxmemory", "maxmemory-policy"});
  }
  if (asks_info) commands.push_back({"INFO", "persistence", "memory"});
  if (commands.empty()) return {};
  const Result<std::vector<Value>> replies = connection.pipeline(commands);
  if (!replies) return replies.error();
  // Errors such as BUSY and LOADING are failures, and do not mean that the command is forbidden.
  for (const Value& answer : *replies) {
    if (answer.is_error() && !answer.text.starts_with("NOPERM") && !answer.text.starts_with("ERR"))
      return connection.failure(concat("the server answered: ", answer.text));
  }
  settings_.clear();
  if (asks_config && replies->front().is_error()) config_refused_until_ = now + kPauseAfterRefusal;
  if (asks_info && replies->back().is_error()) info_refused_until_ = now + kPauseAfterRefusal;
  if (asks_config) parse_config(replies->front().elements);
  parse_info(asks_info ? replies->back().text : std::string_view());
  return {};
}

void DurabilityCheck::parse_config(std::span<const Value> pairs) {
  for (; pairs.size() >= 2; pairs = pairs.subspan(2)) settings_[pairs[0].text] = pairs[1].text;
}

void DurabilityCheck::parse_info(std::string_view text) {
  if (const std::string_view enabled = info_field(text, "aof_enabled"); !enabled.empty())
    settings_["appendonly"] = enabled == "0" ? "no" : "yes";
  settings_.emplace("maxmemory", info_field(text, "maxmemory"));
  settings_.emplace("maxmemory-policy", info_field(text, "maxmemory_policy"));
  const bool is_rewriting =
      info_field(text, "aof_rewrite_in_progress") == "1" || info_field(text, "aof_rewrite_scheduled") == "1";
  awaits_first_file_ =
      setting("appendonly") == "no" || (is_rewriting && awaits_first_file_.value_or(may_be_first_file(text)));
}

// A server that started empty also has no base size, but it starts a rewrite by itself only for a large file.
bool DurabilityCheck::may_be_first_file(std::string_view info) const {
  return info_field(info, "aof_base_size") == "0" &&
         parse_decimal(info_field(info, "aof_current_size")).value_or(0) <=
             parse_decimal(setting("auto-aof-rewrite-min-size")).value_or(kDefaultRewriteMinSize);
}

std::string_view DurabilityCheck::setting(std::string_view name) const {
  const auto found = settings_.find(name);
  return found != settings_.end() ? found->second : std::string_view();
}

ipc::SyncDefect DurabilityCheck::sync_defect() const {
  using enum ipc::SyncDefect;
  if (setting("appendonly") == "no") return no_append_only_file;
  if (const std::string_view policy = setting("appendfsync"); !policy.empty() && policy != "always")
    return late_sync;
  if (setting("no-appendfsync-on-rewrite") == "yes") return no_sync_on_rewrite;
  return awaits_first_file_.value_or(false) ? first_file : none;
}

std::string DurabilityCheck::sync_warning() const {
  if (const ipc::SyncDefect defect = sync_defect(); defect != ipc::SyncDefect::none)
    return concat("new jobs get 503, since ", ipc::describe(defect));
  if (setting("appendonly").empty())
    return "cannot tell whether the server persists its data, since INFO is forbidden, and so is CONFIG";
  if (!setting("appendfsync").empty()) return {};
  return "cannot read appendfsync, since CONFIG is forbidden; unless it is always, a crash of the server's "
         "machine can lose the latest jobs";
}

std::vector<std::string> DurabilityCheck::warnings(bool needs_sync) const {
  std::vector<std::string> warnings;
  if (std::string warning = sync_warning(); needs_sync && !warning.empty())
    warnings.push_back(std::move(warning));
  // A queue's keys have no TTL, so the volatile-* policies never evict them.
  const std::string_view policy = setting("maxmemory-policy");
  if (setting("maxmemory") != "0" && policy.starts_with("allkeys")) {
    warnings.push_back(
        concat("maxmemory-policy is ", policy,
               ", so the server may evict jobs when it is full; set maxmemory-policy noeviction"));
  }
  return warnings;
}

}  // namespace proxyd::jobs::redis
