#include "frontend/fault_log.h"

#include "services/telemetry/escape.h"

namespace proxyd::frontend {
namespace {

constexpr size_t kLongestRequestLine = 200;

void append_quoted(std::string& line, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  line += concat("; ", label, " \"");
  telemetry::append_escaped(line, text, telemetry::Escape::quoted, kLongestRequestLine);
  line += '"';
}

}  // namespace

std::string_view name_setting(std::string_view setting, std::string_view name, Arena& arena) {
  constexpr std::string_view kPlaceholder = "NAME";
  const size_t at = setting.find(kPlaceholder);
  if (at == std::string_view::npos || name.empty()) return setting;
  return arena.join({setting.substr(0, at), name, setting.substr(at + kPlaceholder.size())});
}

void FaultLog::report(const http::Fault& fault, const Scene& scene, Instant now) {
  counters_.errors[fault.reason_index()].add();
  const telemetry::Level level = fault.is_clients() ? telemetry::Level::info : telemetry::Level::error;
  telemetry::Throttle& throttle = throttles_[fault.cause];
  if (!throttle.admits(level, now)) return;
  InlineArena<256> arena;
  std::string text = concat(fault.status(), ' ', fault.proxy_status(), ": ", fault.cause);
  if (fault.system_code != 0) text += concat(": ", describe_errno(fault.system_code));
  if (!fault.setting.empty())
    text += concat(" (see ", name_setting(fault.setting, scene.subject, arena), ')');
  if (scene.body_size > 0)
    text += concat("; it has ", scene.body_may_be_larger ? "at least " : "", scene.body_size, " bytes");
  if (const std::string limit = value_of_limit(fault.setting, scene.limits); !limit.empty())
    text += concat("; the limit is ", limit);
  if (!scene.detail.empty()) text += concat("; ", scene.detail);
  if (scene.server != nullptr) text += concat("; server ", scene.server->name);
  text += concat("; client ", scene.client.to_string());
  append_quoted(text, "request", redactor_.redact(scene.request_line, arena));
  append_quoted(text, "host", scene.host);
  // Any other part of the line may repeat the request's path.
  if (redactor_.may_hold_ticket(scene.request_line, arena))
    text = std::string(telemetry::shorten_ids(text, arena));
  if (!scene.request_id.empty()) text += concat("; request ID ", scene.request_id);
  throttle.log(level, text);
}

}  // namespace proxyd::frontend
