#include "process/master/spool_dir_keeper.h"

#include "core/base/text.h"
#include "process/master/files.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

void SpoolDirKeeper::advance() {
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->needs_spool_dir()) worker->send_spool_dir(open());
  }
}

os::SharedFd SpoolDirKeeper::open() {
  const Generation& generation = supervisor_.generation();
  const Result<os::SharedFd> folder = open_spool_dir(generation.config.state_dir, generation.shape.user);
  const std::string trouble = folder ? "" : generation.redactor.redact(folder.error().message);
  if (std::exchange(trouble_, trouble) != trouble) {
    folder ? telemetry::log(telemetry::Level::info, "state_dir: the spool's folder can be used again")
           : telemetry::log(telemetry::Level::error, concat("state_dir: ", trouble));
  }
  return folder ? *folder : nullptr;
}

}  // namespace proxyd::master
