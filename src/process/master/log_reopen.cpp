#include "process/master/log_reopen.h"

#include "core/base/text.h"
#include "process/master/announce.h"

namespace proxyd::master {

LogReopen::LogReopen(const MasterContext& context)
    : opened_(context.supervisor.reopen_logs()), deadline_(context.loop, context.changed) {
  const Deployment& deployment = context.supervisor.deployment();
  if (!opened_) {
    opened_ = deployment.redactor.redact(opened_.error());
    return;
  }
  apply_log_settings(deployment);
  notified_ = context.children.all();
  for (const WorkerPtr& worker : notified_) worker->reopen_logs(deployment);
  deadline_.start(std::chrono::seconds(15));
}

std::optional<Result<>> LogReopen::advance() {
  if (!opened_) return Error{concat(opened_.error().message, "; the logs that were open stay in use")};
  for (const WorkerPtr& worker : notified_) {
    if (worker->is_reopening() && deadline_.running()) return std::nullopt;
    const std::string failure = worker->is_reopening() ? "it did not answer" : worker->reopen_failure();
    if (!failure.empty()) return Error{concat(worker->name(), " still has the old logs: ", failure)};
  }
  return Result<>();
}

}  // namespace proxyd::master
