#include "proxy/fault_log.h"

#include "telemetry/escape.h"

namespace proxyd::proxy {
namespace {

constexpr size_t kLongestRequestLine = 200;

std::string name_setting(std::string_view setting, const backend::Pool* pool) {
  constexpr std::string_view kPlaceholder = "NAME";
  std::string text(setting);
  const size_t at = text.find(kPlaceholder);
  if (at != std::string::npos && pool != nullptr) text.replace(at, kPlaceholder.size(), pool->name());
  return text;
}

}  // namespace

void FaultLog::report(const http::Fault& fault, const Scene& scene, Instant now) {
  const telemetry::Level level = fault.is_clients() ? telemetry::Level::info : telemetry::Level::error;
  telemetry::Throttle& throttle = throttles_[fault.cause];
  if (!throttle.admits(level, now)) return;
  std::string text = concat(fault.status, ' ', fault.error, ": ", fault.cause);
  if (fault.system_code != 0) text += concat(": ", describe_errno(fault.system_code));
  if (!fault.setting.empty()) text += concat(" (see ", name_setting(fault.setting, scene.pool), ')');
  if (scene.server != nullptr) text += concat("; server ", scene.server->name);
  text += concat("; client ", scene.client.to_string());
  if (!scene.request_line.empty()) {
    text += "; request \"";
    telemetry::append_escaped(text, scene.request_line, telemetry::Escape::quoted, kLongestRequestLine);
    text += '"';
  }
  throttle.log(level, text);
}

}  // namespace proxyd::proxy
