#include "services/control/explain_command.h"

#include <nlohmann/json.hpp>

#include "core/base/encoding.h"
#include "services/control/commands.h"

namespace proxyd::control {
namespace {

std::string route_text(const Json& route) {
  if (route.is_null()) return "no route";
  const std::string& name = json::text(route, "name");
  const uint64_t line = json::count(route, "line");
  const std::string place = line > 0 ? concat(json::text(route, "file"), ':', line) : "";
  if (name.empty()) return place.empty() ? "the route" : place;
  return place.empty() ? name : concat(name, " (", place, ')');
}

std::string skipped_text(const Json& step) {
  std::string text;
  for (const Json& route : json::items(step, "skipped"))
    text += concat("  not ", route_text(route), ": ", json::text(route, "reason"), '\n');
  if (const uint64_t more = json::count(step, "skipped_omitted"); more > 0)
    text += concat("  and not ", more, " more\n");
  return text;
}

std::string step_text(const Json& step) {
  std::string text = concat(skipped_text(step), "  route: ", route_text(json::field(step, "route")));
  if (json::flag(step, "is_guard")) text += ", which guards other spellings of its path";
  text += '\n';
  if (const Json& limits = json::field(step, "limits"); limits.is_object()) {
    for (const auto& [key, value] : limits.items())
      text += concat("    ", key, ": ", json::text(value), '\n');
  }
  return text;
}

std::string fields_text(const Json& message) {
  std::string text;
  for (const Json& field : json::items(message, "headers"))
    text += concat("  ", json::text(field, "name"), ": ", json::text(field, "value"), '\n');
  return text;
}

std::string outcome_text(const Json& result) {
  const std::string& action = json::text(result, "action");
  if (const Json& request = json::field(result, "request"); request.is_object()) {
    return concat(action == "job" ? "job queue " : "backend ", json::text(result, "destination"),
                  " would get:\n  ", json::text(request, "method"), ' ', json::text(request, "target"), '\n',
                  fields_text(request));
  }
  const Json& response = json::field(result, "response");
  if (!response.is_object())
    return action == "close" ? "proxyd would send no response\n"
                             : "the job runner would answer for the ticket\n";
  std::string text = concat("proxyd would answer ", json::count(response, "status"));
  if (const Json& error = json::field(result, "error"); error.is_object()) {
    text += concat(": ", json::text(error, "cause"));
    if (!json::text(error, "setting").empty()) text += concat(" (see ", json::text(error, "setting"), ')');
    if (!json::text(error, "detail").empty()) text += concat("; ", json::text(error, "detail"));
  } else {
    text += concat(", by `", action, '`');
  }
  return concat(text, '\n', fields_text(response));
}

}  // namespace

ExplainCommand ExplainCommand::from_json(const Json& details) {
  ExplainCommand command{.url = json::text(details, "url"),
                         .method = json::text(details, "method"),
                         .from = json::text(details, "from"),
                         .listener = json::text(details, "listener")};
  for (const Json& field : json::items(details, "fields")) command.fields.push_back(json::text(field));
  return command;
}

Json ExplainCommand::to_json() const {
  return Json::object(
      {{"url", url}, {"method", method}, {"fields", fields}, {"from", from}, {"listener", listener}});
}

// The text may repeat a URL that was pasted from a log, so nothing in it may control the terminal.
std::string describe_explanation(const Json& result) {
  std::string text;
  for (const Json& step : json::items(result, "steps")) {
    text += text.empty()
                ? concat(json::text(result, "method"), ' ', json::text(step, "target"), " from ",
                         json::text(result, "client"), ", on listener ", json::text(result, "listener"), '\n')
                : concat("then ", json::text(step, "target"), '\n');
    text += step_text(step);
  }
  text += outcome_text(result);
  std::string printable;
  for (std::string_view rest = text; !rest.empty();)
    printable += concat(printable_ascii(take_until(rest, '\n')), '\n');
  return printable;
}

}  // namespace proxyd::control
