#include "control/commands.h"

#include "base/text.h"

namespace proxyd::control {
namespace {

std::string joined(const Json& list, std::string_view key) {
  std::string text;
  for (const Json& item : list.items()) text += concat(text.empty() ? "" : ", ", item[key].text());
  return text;
}

std::string describe_workers(std::string_view label, const Json& workers) {
  std::string text;
  for (const Json& worker : workers.items()) {
    const uint64_t connections = worker["connections"].count();
    text += concat(label, worker["pid"].count(), ": ", worker["io"].text(), ", ", connections,
                   connections == 1 ? " connection" : " connections", ", ",
                   worker["loop"]["utilisation_percent"].count(), "% busy, lag ",
                   worker["loop"]["lag_us"].count(), " us",
                   worker["responsive"].flag() ? "" : ", not answering", '\n');
  }
  return text;
}

}  // namespace

std::string describe_status(const Json& status) {
  std::string text =
      concat("proxyd ", status["version"].text(), ", pid ", status["pid"].count(), ", generation ",
             status["generation"].count(), ", ", status["state"].text(), '\n');
  if (!status["listeners"].items().empty())
    text += concat("listening on ", joined(status["listeners"], "address"), '\n');
  text += describe_workers("worker ", status["workers"]);
  text += describe_workers("retired worker ", status["retired"]);
  for (const Json& backend : status["backends"].items()) {
    text += concat("backend ", backend["name"].text(), ": ", joined(backend["servers"], "address"), '\n');
  }
  return text;
}

std::string describe_reload(const Json& result) {
  return concat("reloaded: generation ", result["generation"].count(), " is live\n");
}

Message encode_request(const Command& command) { return {Json::object({{"command", command.name}})}; }

Result<const Command*> decode_request(const Message& message) {
  const std::string& name = message.fields["command"].text();
  for (const Command& command : kCommands) {
    if (command.name == name) return &command;
  }
  return Error{concat("this daemon has no command '", name, "'")};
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
