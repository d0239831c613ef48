#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "services/control/worker_protocol.h"

namespace proxyd::child {

// Sends a notice to the master, and owns whatever obeys it.
using SendNotice = std::function<void(const control::Notice&)>;
// `defect` is what keeps the process from serving, such as privileges that it could not drop.
using RoleFactory = std::function<SendNotice(io::Loop&, ipc::LocalWorker&, os::Fd master,
                                             std::optional<Error> startup_error)>;

// The whole life of a process that a master has started, until its role stops the loop.
Result<> run(const control::WorkerLaunch& launch, const char* process_name, const RoleFactory& make_role);

template <class Role>
Result<> run_as(const control::WorkerLaunch& launch, const char* process_name) {
  return run(launch, process_name,
             [](io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master,
                std::optional<Error> startup_error) -> SendNotice {
               auto role =
                   std::make_shared<Role>(loop, local_worker, std::move(master), std::move(startup_error));
               return [role](const control::Notice& notice) { role->send_notice(notice); };
             });
}

}  // namespace proxyd::child
