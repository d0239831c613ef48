#include "services/control/job_command.h"

#include "core/base/text.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return value.text().empty() ? concat(value.count()) : value.text();
}

std::string describe_list(const Json& result) {
  const std::vector<Json>& jobs = result["jobs"].items();
  if (jobs.empty()) return "no jobs\n";
  std::vector<Row> rows{{"ID", "QUEUE", "STATE", "ATTEMPTS", "ANSWER", "RECEIVED", "REQUEST"}};
  for (const Json& job : jobs) {
    Row& row = rows.emplace_back();
    for (const char* key : {"id", "queue", "state", "attempts", "answer_status", "received", "request"})
      row.push_back(text_of(job[key]));
  }
  const std::string table = tabulate(rows, rows.front().size());
  return result["more"].flag() ? concat(table, "and more, after these ", jobs.size(), '\n') : table;
}

std::string describe_job(const Json& job) {
  std::vector<Row> rows;
  for (const char* key : {"id", "queue", "state", "request", "priority", "attempts", "received", "changed",
                          "due", "answer_status", "answer", "error"}) {
    if (!job[key].is_null()) rows.push_back({key, text_of(job[key])});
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
  return {.action = details["action"].text(),
          .id = details["id"].text(),
          .queue = details["queue"].text(),
          .state = details["state"].text(),
          .limit = details["limit"].count()};
}

std::string describe_job_result(const JobCommand& command, const Json& result) {
  if (command.action == "list") return describe_list(result);
  if (command.action == "show") return describe_job(result);
  const std::string_view verb = past_tense_of(command.action);
  if (!command.id.empty())
    return concat(verb, " job ", result["id"].text(), " of queue ", result["queue"].text(), '\n');
  const uint64_t count = result["count"].count();
  return concat(verb, ' ', count, ' ', result["state"].text(), count == 1 ? " job\n" : " jobs\n");
}

}  // namespace proxyd::control
