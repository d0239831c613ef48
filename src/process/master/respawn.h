#pragma once

#include "process/master/back_off.h"
#include "process/master/children.h"

// Helpers for the supervisors, which restart a child that has exited.
namespace proxyd::master {

// Resets `process` if it has exited. A process that has refused the current `generation` is killed first.
void drop_if_failed(WorkerPtr& process, uint64_t generation, BackOff& back_off);

// Starts a child in `process`. Returns false if the start has to wait until back_off.next_start().
bool try_to_start(WorkerPtr& process, Children& children, const control::WorkerLaunch& launch,
                  BackOff& back_off);

}  // namespace proxyd::master
