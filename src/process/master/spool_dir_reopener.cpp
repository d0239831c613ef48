#include "process/master/spool_dir_reopener.h"

#include "core/base/text.h"
#include "process/master/files.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

void SpoolDirReopener::advance() {
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->needs_spool_dir()) worker->send_spool_dir(open());
  }
}

os::SharedFd SpoolDirReopener::open() {
  const Deployment& deployment = supervisor_.deployment();
  const Result<os::SharedFd> folder =
      open_spool_dir(deployment.config.state_dir, deployment.worker_settings.user);
  const std::string failure = folder ? "" : deployment.redactor.redact(folder.error().message);
  if (std::exchange(failure_, failure) != failure) {
    folder ? telemetry::log(telemetry::Level::info, "state_dir: the spool's folder can be used again")
           : telemetry::log(telemetry::Level::error, concat("state_dir: ", failure));
  }
  return folder ? *folder : nullptr;
}

}  // namespace proxyd::master
