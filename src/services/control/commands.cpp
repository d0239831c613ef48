#include "services/control/commands.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace proxyd::control {

std::string describe_reload(const Json& result) {
  return concat("reloaded: generation ", json::count(result, "generation"), " is live\n");
}

std::string describe_upgrade(const Json& result) {
  return concat("upgraded: proxyd ", json::text(result, "version"), ", generation ",
                json::count(result, "generation"), " is live\n");
}

std::string describe_reopen(const Json& /*result*/) { return "reopened the logs\n"; }

std::string describe_drain(const Json& result) {
  return concat("drained: ", json::text(result, "server"), " of backend ", json::text(result, "backend"),
                " has no request in progress\n");
}

std::string describe_enable(const Json& result) {
  return concat("enabled: ", json::text(result, "server"), " of backend ", json::text(result, "backend"),
                '\n');
}

Message encode_request(const Request& request) {
  return {json::share(Json::object(
      {{"command", request.command->name}, {"operands", request.operands}, {"details", *request.details}}))};
}

Result<Request> decode_request(const Message& message) {
  const std::string& name = json::text(*message.fields, "command");
  const auto* command = std::find_if(kCommands.begin(), kCommands.end(),
                                     [&](const Command& known) { return known.name == name; });
  if (command == kCommands.end()) return Error{concat("this daemon has no command '", name, "'")};
  Request request{.command = command, .details = json::share(json::field(*message.fields, "details"))};
  for (const Json& operand : json::items(*message.fields, "operands"))
    request.operands.push_back(json::text(operand));
  if (request.operands.size() != command->operands.size())
    return Error{concat("'", name, "' takes ", command->operands.size(), " operands")};
  return request;
}

Message encode_reply(const Result<Json>& reply) {
  if (!reply) return {json::share(Json::object({{"ok", false}, {"error", reply.error().message}}))};
  return {json::share(Json::object({{"ok", true}, {"result", *reply}}))};
}

Result<Json> decode_reply(const Message& message) {
  if (!json::flag(*message.fields, "ok")) return Error{json::text(*message.fields, "error")};
  return json::field(*message.fields, "result");
}

}  // namespace proxyd::control
