#include "frontend/fault_log.h"

#include "request/handler.h"
#include "request/limit_text.h"
#include "request/request_body.h"
#include "services/telemetry/escape.h"

namespace proxyd::frontend {
namespace {

constexpr size_t kLongestRequestLine = 200;

telemetry::Level level_of(const http::Fault& fault) {
  return fault.is_clients() ? telemetry::Level::info : telemetry::Level::error;
}

std::string headline(const http::Fault& fault, std::string_view setting) {
  std::string text = concat(fault.status(), ' ', fault.proxy_status(), ": ", fault.cause);
  if (fault.system_code != 0) text += concat(": ", describe_errno(fault.system_code));
  if (!setting.empty()) text += concat(" (see ", setting, ')');
  return text;
}

void append_part(std::string& line, std::string_view label, std::string_view text) {
  if (!text.empty()) line += concat("; ", label, text);
}

void append_quoted(std::string& line, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  line += concat("; ", label, " \"");
  telemetry::append_escaped(line, text, telemetry::Escape::quoted, kLongestRequestLine);
  line += '"';
}

// The size of a body that has been refused as too large, or nothing for any other fault.
std::string refused_size(const http::Fault& fault, const request::Request& request) {
  if (fault.status() != 413 || request.body == nullptr || !request.body->fault()) return {};
  const std::optional<uint64_t> declared = request.head.framing.content_length;
  return concat(declared ? "" : "at least ", declared.value_or(request.body->size()), " bytes");
}

std::string limit_of(const http::Fault& fault, const request::Request& request,
                     const config::Config& config) {
  if (request.route != nullptr) {
    for (const auto& handler : request.route->handlers) {
      if (std::string limit = handler->describe_limit(fault.setting); !limit.empty()) return limit;
    }
  }
  return request::limit_text(config, fault.setting);
}

}  // namespace

std::string_view setting_of(const http::Fault& fault, const request::Request& request) {
  constexpr std::string_view kPlaceholder = "NAME";
  const std::string_view name =
      request.job_queue.empty() ? request.backend.backend_name() : request.job_queue;
  const size_t at = fault.setting.find(kPlaceholder);
  if (at == std::string_view::npos || name.empty()) return fault.setting;
  return request.arena().join(
      {fault.setting.substr(0, at), name, fault.setting.substr(at + kPlaceholder.size())});
}

std::string_view logged_host(const request::Request& request) {
  return request.head.authority.substr(request.head.authority.rfind('@') + 1);
}

telemetry::Throttle* FaultLog::count(const http::Fault& fault, Instant now) {
  counters_.errors[fault.reason_index()].add();
  telemetry::Throttle& throttle = throttles_[fault.cause];
  return throttle.admits(level_of(fault), now) ? &throttle : nullptr;
}

void FaultLog::report(const http::Fault& fault, const request::Request& request, const config::Config& config,
                      Instant now) {
  telemetry::Throttle* const throttle = count(fault, now);
  if (throttle == nullptr) return;
  InlineArena<256> arena;
  std::string text = headline(fault, setting_of(fault, request));
  append_part(text, "it has ", refused_size(fault, request));
  append_part(text, "the limit is ", limit_of(fault, request, config));
  append_part(text, "", request.outcome.fault_detail);
  append_part(text, "server ", request.backend.server_name());
  text += concat("; client ", request.client.address.to_string());
  append_quoted(text, "request", redactor_.redact(request.head.line, arena));
  append_quoted(text, "host", logged_host(request));
  // Any other part of the line may repeat the request's path.
  if (redactor_.may_hold_ticket(request.head.line, arena))
    text = std::string(telemetry::shorten_ids(text, arena));
  append_part(text, "route ", request.describe_route());
  append_part(text, "request ID ", request.client.request_id);
  throttle->log(level_of(fault), text);
}

void FaultLog::report(const http::Fault& fault, const os::IpAddress& peer, const config::Config* config,
                      Instant now) {
  telemetry::Throttle* const throttle = count(fault, now);
  if (throttle == nullptr) return;
  std::string text = headline(fault, fault.setting);
  if (config != nullptr) append_part(text, "the limit is ", request::limit_text(*config, fault.setting));
  throttle->log(level_of(fault), concat(text, "; client ", peer.to_string()));
}

}  // namespace proxyd::frontend
