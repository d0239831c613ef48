#include "handlers/backend/cgi/script_log.h"

#include "handlers/backend/pool.h"
#include "protocol/cgi/variables.h"
#include "services/telemetry/escape.h"

namespace proxyd::backend {
namespace {

using telemetry::Escape;
using telemetry::Level;

constexpr size_t kMostLogged = 16 * kKiB;
constexpr size_t kLongestPart = 3000;
constexpr size_t kLongestScriptName = 512;

// This is all that FPM says of a script that it cannot see.
bool is_script_unknown(std::string_view text) { return text.starts_with("Primary script unknown"); }

}  // namespace

void ScriptLog::describe(const CallParams& params, const http::Fields& variables) {
  backend_ = params.trace.backend;  // null in a health check
  if (!backend_) return;
  script_ = arena_.copy(cgi::variable_in(variables, "SCRIPT_FILENAME"));
  request_id_ = arena_.copy(params.request.fields.value_of(http::FieldId::x_request_id));
  is_php_route_ = !cgi::variable_in(variables, "DOCUMENT_ROOT").empty();
  room_ = kMostLogged;
}

void ScriptLog::append(std::string_view text) {
  if (room_ == 0) return;
  text_ += text.substr(0, room_);
  if (text.size() > room_) text_ += telemetry::kCut;
  room_ -= std::min(room_, text.size());
}

void ScriptLog::write_line(Instant now) {
  const std::string text = std::exchange(text_, {});
  const bool is_unknown = is_script_unknown(text);
  const Level level = is_unknown ? Level::error : Level::warn;
  telemetry::Throttle& throttle = is_unknown ? throttles_.unknown_scripts : throttles_.error_text;
  if (!throttle.admits(level, now)) return;
  std::string start = concat("backend ", *backend_, ": server ", server_.name,
                             is_unknown ? " cannot find the script \"" : " ran \"");
  telemetry::append_escaped(start, script_, Escape::quoted, kLongestScriptName);
  start += concat('"', request_id_.empty() ? "" : " for request ID ", request_id_);
  if (is_unknown) return throttle.log(level, concat(start, " (Primary script unknown); ", advice()));
  // The error log cuts a long line, and a stack trace is often longer.
  std::string escaped;
  telemetry::append_escaped(escaped, std::string_view(text).substr(0, text.find_last_not_of("\r\n") + 1),
                            Escape::controls, kMostLogged + telemetry::kCut.size());
  for (size_t at = 0; at < escaped.size(); at += kLongestPart)
    throttle.log(
        level,
        concat(start, at == 0 ? ", which wrote: " : ", continued: ", escaped.substr(at, kLongestPart)));
}

std::string ScriptLog::advice() const {
  return concat(is_php_route_ ? "set php.script_root to the folder as that server sees it"
                              : "use `php` in the route, or set `script` to the file as that server sees it",
                ", and let its user read the script");
}

}  // namespace proxyd::backend
