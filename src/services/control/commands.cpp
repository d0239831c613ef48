#include "services/control/commands.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::control {

std::string describe_reload(const Json& result) {
  return concat("reloaded: generation ", result["generation"].count(), " is live\n");
}

std::string describe_upgrade(const Json& result) {
  return concat("upgraded: proxyd ", result["version"].text(), ", generation ", result["generation"].count(),
                " is live\n");
}

std::string describe_reopen(const Json& /*result*/) { return "reopened the logs\n"; }

std::string describe_drain(const Json& result) {
  return concat("drained: ", result["server"].text(), " of backend ", result["backend"].text(),
                " has no request in progress\n");
}

std::string describe_enable(const Json& result) {
  return concat("enabled: ", result["server"].text(), " of backend ", result["backend"].text(), '\n');
}

Message encode_request(const Request& request) {
  return {Json::object({{"command", request.command->name},
                        {"operands", Json::array_of(request.operands)},
                        {"details", request.details}})};
}

Result<Request> decode_request(const Message& message) {
  const std::string& name = message.fields["command"].text();
  const auto* command = std::find_if(kCommands.begin(), kCommands.end(),
                                     [&](const Command& known) { return known.name == name; });
  if (command == kCommands.end()) return Error{concat("this daemon has no command '", name, "'")};
  Request request{.command = command, .details = message.fields["details"]};
  for (const Json& operand : message.fields["operands"].items()) request.operands.push_back(operand.text());
  if (request.operands.size() != command->operands.size())
    return Error{concat("'", name, "' takes ", command->operands.size(), " operands")};
  return request;
}

Message encode_reply(const Result<Json>& reply) {
  if (!reply) return {Json::object({{"ok", false}, {"error", reply.error().message}})};
  return {Json::object({{"ok", true}, {"result", *reply}})};
}

Result<Json> decode_reply(const Message& message) {
  if (!message.fields["ok"].flag()) return Error{message.fields["error"].text()};
  return message.fields["result"];
}

}  // namespace proxyd::control
