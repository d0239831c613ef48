#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "services/control/worker_protocol.h"

namespace proxyd::child {

// Sends a notice to the master. The closure also owns the role object (a Worker, a Runner or a Manager).
using SendNotice = std::function<void(const control::Notice&)>;
// Creates the role object. `startup_error` is set if the process cannot serve, for example because it could
// not drop its privileges.
using RoleFactory = std::function<SendNotice(io::Loop&, ipc::LocalWorker&, os::Fd master,
                                             std::optional<Error> startup_error)>;

// The main function of a child. It drops privileges, attaches the shared memory, and runs a
// loop until the role stops it.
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
