#pragma once

#include "master/supervisor.h"

// What the master's log says about generations.
namespace proxyd::master {

void follow_log_settings(const Generation& generation);
void announce_live(const Supervisor& supervisor);
void announce_failure(const Error& error, const Generation& current);

}  // namespace proxyd::master
