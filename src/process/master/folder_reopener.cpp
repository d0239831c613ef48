#include "process/master/folder_reopener.h"

#include "core/base/text.h"
#include "process/master/files.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

void FolderReopener::advance() {
  for (const auto* children : {&children_.workers(), &children_.managers()}) {
    for (const WorkerPtr& child : *children) {
      if (child->needs_folder()) child->send_folder(open_for(child->role()));
    }
  }
}

os::SharedFd FolderReopener::open_for(control::Role role) {
  const Deployment& deployment = supervisor_.deployment();
  const std::optional<os::Account>& user = deployment.worker_settings.user;
  const bool is_spool = role == control::Role::worker;
  const Result<os::SharedFd> folder =
      is_spool ? open_spool_dir(deployment.config.state_dir, user)
               : open_private_dir(deployment.config.state_dir, kCertificatesDir, user);
  const std::string failure = folder ? "" : deployment.redactor.redact(folder.error().message);
  if (std::exchange(failures_[role], failure) != failure) {
    const std::string_view owner = is_spool ? "spool's" : "certificates'";
    folder ? telemetry::log(telemetry::Level::info,
                            concat("state_dir: the ", owner, " folder can be used again"))
           : telemetry::log(telemetry::Level::error, concat("state_dir: ", failure));
  }
  return folder ? *folder : nullptr;
}

}  // namespace proxyd::master
