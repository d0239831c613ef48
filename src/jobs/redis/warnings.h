#pragma once

#include "jobs/redis/connection.h"

namespace proxyd::jobs::redis {

// The ways in which this server's settings can lose a job that was accepted.
Result<std::vector<std::string>> ask_for_warnings(Connection& connection);

}  // namespace proxyd::jobs::redis
