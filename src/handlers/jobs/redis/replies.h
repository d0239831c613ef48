#pragma once

#include "handlers/jobs/operations.h"
#include "handlers/jobs/redis/client.h"

namespace proxyd::jobs::redis {

// Parses the return value of main.lua. If the script was refused or failed, the error gives the reason.
Result<Reply> read_reply(Value value);

}  // namespace proxyd::jobs::redis
