#include "services/control/purge_command.h"

#include <nlohmann/json.hpp>

#include "core/base/encoding.h"
#include "services/control/commands.h"

namespace proxyd::control {

PurgeCommand PurgeCommand::from_json(const Json& details) {
  return {json::text(details, "kind"), json::text(details, "value")};
}

Json PurgeCommand::to_json() const {
  return Json::object({{"kind", kind}, {"value", value.empty() ? Json() : Json(value)}});
}

std::string PurgeCommand::describe() const {
  if (kind == "all") return "everything";
  if (kind == "tag") return concat("everything with the tag ", printable_ascii(value));
  return concat(kind == "prefix" ? "everything that starts with " : "", printable_ascii(value));
}

std::string describe_purge(const Json& result) {
  std::string text = concat("purged: ", PurgeCommand::from_json(result).describe(), '\n');
  const std::string& fleet = json::text(result, "fleet");
  if (fleet == "sent") text += "fleet: sent to the other daemons\n";
  if (fleet == "pending")
    text +=
        "fleet: not sent yet, since Redis is down or refuses it; this daemon keeps trying while it runs\n";
  return text;
}

}  // namespace proxyd::control
