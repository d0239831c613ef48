#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/loop.h"
#include "core/ipc/member.h"
#include "services/control/worker_protocol.h"

namespace proxyd::child {

// Sends a notice to the master, and owns whatever obeys it.
using Tell = std::function<void(const control::Notice&)>;
// `defect` is what keeps the process from serving, such as privileges that it could not drop.
using TakeRole = std::function<Tell(io::Loop&, ipc::Member&, os::Fd master, std::optional<Error> defect)>;

// The whole life of a process that a master has started, until its role stops the loop.
Result<> run(const control::WorkerLaunch& launch, const char* process_name, const TakeRole& take_role);

template <class Role>
Result<> run_as(const control::WorkerLaunch& launch, const char* process_name) {
  return run(launch, process_name,
             [](io::Loop& loop, ipc::Member& member, os::Fd master, std::optional<Error> defect) -> Tell {
               auto role = std::make_shared<Role>(loop, member, std::move(master), std::move(defect));
               return [role](const control::Notice& notice) { role->tell(notice); };
             });
}

}  // namespace proxyd::child
