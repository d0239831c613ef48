#pragma once

#include "process/master/change_queue.h"

// The master's log messages about starts, reloads, upgrades and reopens.
namespace proxyd::master {

void apply_log_settings(const Deployment& deployment);
void announce_success(Change change, const WorkerSupervisor& supervisor);
void announce_failure(Change change, const Error& error, const Deployment& current);

}  // namespace proxyd::master
