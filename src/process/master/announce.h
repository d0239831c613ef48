#pragma once

#include "process/master/change_queue.h"

// What the master's log says about changes.
namespace proxyd::master {

void apply_log_settings(const Deployment& deployment);
void announce_success(Change change, const WorkerSupervisor& supervisor);
void announce_failure(Change change, const Error& error, const Deployment& current);

}  // namespace proxyd::master
