#pragma once

#include "process/master/back_off.h"
#include "process/master/children.h"

// A place holds a worker or a job runner, and is filled again when that has gone.
namespace proxyd::master {

// Empties it if its process has gone, or has refused the current `generation` and so is killed.
void drop_if_failed(WorkerPtr& process, uint64_t generation, BackOff& back_off);

// False if that has to wait until back_off.next_start().
bool try_to_start(WorkerPtr& process, Children& children, const control::WorkerLaunch& launch,
                  BackOff& back_off);

}  // namespace proxyd::master
