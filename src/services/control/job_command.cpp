#include "services/control/job_command.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return json::text(value).empty() ? concat(json::count(value)) : json::text(value);
}

std::string describe_list(const Json& result) {
  const std::vector<Json>& jobs = json::items(result, "jobs");
  if (jobs.empty()) return "no jobs\n";
  std::vector<Row> rows{{"ID", "QUEUE", "STATE", "ATTEMPTS", "ANSWER", "RECEIVED", "REQUEST"}};
  for (const Json& job : jobs) {
    Row& row = rows.emplace_back();
    for (const char* key : {"id", "queue", "state", "attempts", "answer_status", "received", "request"})
      row.push_back(text_of(json::field(job, key)));
  }
  const std::string table = tabulate(rows, rows.front().size());
  return json::flag(result, "more") ? concat(table, "and more, after these ", jobs.size(), '\n') : table;
}

std::string describe_job(const Json& job) {
  std::vector<Row> rows;
  for (const char* key : {"id", "queue", "state", "request", "priority", "attempts", "received", "changed",
                          "due", "answer_status", "answer", "error"}) {
    if (!json::field(job, key).is_null()) rows.push_back({key, text_of(json::field(job, key))});
  }
  return tabulate(rows, 2);
}

std::string_view past_tense_of(std::string_view action) {
  if (action == "retry") return "retried";
  return action == "cancel" ? "cancelled" : "purged";
}

}  // namespace

Json JobCommand::to_json() const {
  return Json::object({{"action", action}, {"id", id}, {"queue", queue}, {"state", state}, {"limit", limit}});
}

JobCommand JobCommand::from_json(const Json& details) {
  return {.action = json::text(details, "action"),
          .id = json::text(details, "id"),
          .queue = json::text(details, "queue"),
          .state = json::text(details, "state"),
          .limit = json::count(details, "limit")};
}

std::string describe_job_result(const JobCommand& command, const Json& result) {
  if (command.action == "list") return describe_list(result);
  if (command.action == "show") return describe_job(result);
  const std::string_view verb = past_tense_of(command.action);
  if (!command.id.empty())
    return concat(verb, " job ", json::text(result, "id"), " of queue ", json::text(result, "queue"), '\n');
  const uint64_t count = json::count(result, "count");
  return concat(verb, ' ', count, ' ', json::text(result, "state"), count == 1 ? " job\n" : " jobs\n");
}

}  // namespace proxyd::control
