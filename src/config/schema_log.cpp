// The rows for the logs. See schema.cpp.
#include "config/schema_log.h"

#include <climits>

#include "config/schema.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// Two dollar signs stand for one, and any other starts a variable.
size_t count_variables(std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find('$'); at != kNowhere; at = text.find('$', at + 2))
    count += text.substr(at).starts_with("$$") ? 0 : 1;
  return count;
}

// An upper bound on the size of the text in a line, once it is escaped.
size_t size_in_line(std::string_view text, LogFormat::Kind kind) {
  constexpr size_t kJsonEscapeSize = 6;
  const auto may_be_escaped = [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
  const size_t escapes =
      kind == LogFormat::Kind::json_template ? std::ranges::count_if(text, may_be_escaped) : 0;
  return text.size() + escapes * (kJsonEscapeSize - 1);
}

void read_log_templates(Binder& binder, const Node& node, const std::vector<Entry>& fields,
                        LogFormat& format) {
  constexpr size_t kPunctuation = std::string_view(R"({"":null})").size();
  size_t variables = 0;
  size_t size = 0;
  for (const Entry& entry : fields) {
    TemplatePtr& value = format.fields.emplace_back(LogFormat::Field{entry.key}).value;
    template_reference(Stage::response).read(binder, *entry.value, value);
    if (entry.value->kind != Node::Kind::scalar) return;
    variables += count_variables(entry.value->text);
    size +=
        size_in_line(entry.key, format.kind) + size_in_line(entry.value->text, format.kind) + kPunctuation;
  }
  if (variables == 0) binder.mistake(node.at, "this format has no variable, so every line would be the same");
  if (size + variables * kShortestLogValue >= PIPE_BUF) {
    binder.mistake(node.at, concat("this format is too long: a line must fit in ", PIPE_BUF, " bytes, with ",
                                   kShortestLogValue, " for each variable"));
  }
}

void read_log_format(Binder& binder, const Node& node, LogFormat& format) {
  format = {};
  if (node.kind == Node::Kind::map) {
    format.kind = LogFormat::Kind::json_template;
    return read_log_templates(binder, node, node.entries, format);
  }
  if (!binder.expect_scalar(node, "`combined`, `json`, text with variables or a map")) return;
  if (is_word(node, "combined")) return;
  if (is_word(node, "json")) {
    format.kind = LogFormat::Kind::json;
  } else if (count_variables(node.text) > 0) {
    format.kind = LogFormat::Kind::text_template;
    auto line = std::make_shared<Node>(node);
    // YAML ends a folded block, which suits a long format, with a newline.
    if (line->text.ends_with('\n')) line->text.pop_back();
    read_log_templates(binder, node, {{.value = line}}, format);
  } else {
    const std::optional<std::string_view> guess = nearest(node.text, {"combined", "json"});
    binder.refuse(node, concat("is not `combined` or `json`, and has no variable such as $status",
                               guess ? concat("; did you mean ", quote(*guess), '?') : ""));
  }
}

Type<LogFormat> log_format() {
  return {{"`combined`, `json`, text with variables, or a map from a JSON field to such text"},
          read_log_format};
}

void read_route_log_target(Binder& binder, const Node& node, SharedLogTarget& shared) {
  LogTarget target;
  log_target(CanBeOff::no).read(binder, node, target);
  if (target.kind == LogTarget::Kind::file && node.text.find_first_of("/.") == kNowhere)
    return binder.refuse(
        node,
        "is not `true` or `false`: for a file, put ./ before it, and for a format, write {format: NAME}");
  Log& log = binder.config().log;
  if (target.kind == LogTarget::Kind::off || target == log.access) return;
  const auto known =
      std::ranges::find_if(log.route_targets, [&](const SharedLogTarget& other) { return *other == target; });
  if (known != log.route_targets.end()) {
    shared = *known;
  } else if (log.route_targets.size() < kMostRouteLogs) {
    shared = log.route_targets.emplace_back(std::make_shared<const LogTarget>(std::move(target)));
  } else {
    binder.refuse(node, concat("is one log too many: routes may name ", kMostRouteLogs,
                               " at most; let some share a file, with $route or $host in its format"));
  }
}

void check_route_log(Binder& binder, const Node& node, const RouteLog& log) {
  if (log.format && node.find("path") == nullptr && binder.config().log.access.kind == LogTarget::Kind::off)
    binder.warn(node.at, "`format` has no effect without `path`, because `log.access` is off");
}

}  // namespace

Type<Log> logs() {
  return section<Log>({
      {"access", &Log::access, log_target(CanBeOff::yes), "stdout",
       "Where to write the access log, which has one line for each request."},
      {"format", &Log::format, log_format(), "combined",
       "The format of the access log. `combined` is nginx's format. `json` adds the route, timings, the "
       "server, the request ID and the cause of an error. Or write [your own](monitoring.md#templates)."},
      {"error", &Log::error, log_target(CanBeOff::no), "stderr", "Where to write errors and other events."},
      {"level", &Log::level, one_of<LogLevel>({"debug", "info", "warn", "error"}), "info",
       "The lowest severity that is written to the error log."},
      {"slow_callback", &Log::slow_callback, duration({.off = kForever}), "50ms",
       "Log a warning when one callback blocks a worker's event loop for this long."},
  });
}

Type<RouteLog> route_log() {
  const Type<RouteLog> type = section<RouteLog>(
      {
          {"path", &RouteLog::target,
           Type<SharedLogTarget>{log_target(CanBeOff::no).shape, read_route_log_target},
           Default::unset("`log.access`"), "Where to write the route's lines. Routes may share a file."},
          {"format", &RouteLog::format, optional(log_format()), Default::unset("`log.format`"),
           "The format of the route's lines."},
      },
      "path");
  return checked(type, check_route_log);
}

}  // namespace proxyd::config
