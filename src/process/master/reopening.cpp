#include "process/master/reopening.h"

#include "core/base/text.h"
#include "process/master/announce.h"

namespace proxyd::master {

Reopening::Reopening(const MasterContext& parts)
    : opened_(parts.supervisor.reopen_logs()), deadline_(parts.loop, parts.changed) {
  const Generation& generation = parts.supervisor.generation();
  if (!opened_) {
    opened_ = generation.redactor.redact(opened_.error());
    return;
  }
  follow_log_settings(generation);
  told_ = parts.children.all();
  for (const WorkerPtr& worker : told_) worker->reopen_logs(generation);
  deadline_.start(std::chrono::seconds(15));
}

std::optional<Result<>> Reopening::advance() {
  if (!opened_) return Error{concat(opened_.error().message, "; the logs that were open stay in use")};
  for (const WorkerPtr& worker : told_) {
    if (worker->is_reopening() && deadline_.running()) return std::nullopt;
    const std::string failure = worker->is_reopening() ? "it did not answer" : worker->reopen_failure();
    if (!failure.empty()) return Error{concat(worker->name(), " still has the old logs: ", failure)};
  }
  return Result<>();
}

}  // namespace proxyd::master
