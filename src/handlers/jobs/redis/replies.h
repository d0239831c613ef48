#pragma once

#include "handlers/jobs/operations.h"
#include "handlers/jobs/redis/connection.h"

namespace proxyd::jobs::redis {

// Reads what main.lua returns. If the script was refused or failed, the error says why.
Result<Reply> read_reply(Value value);

}  // namespace proxyd::jobs::redis
