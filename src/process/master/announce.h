#pragma once

#include "process/master/agenda.h"

// What the master's log says about changes.
namespace proxyd::master {

void follow_log_settings(const Generation& generation);
void announce_success(Change change, const Supervisor& supervisor);
void announce_failure(Change change, const Error& error, const Generation& current);

}  // namespace proxyd::master
