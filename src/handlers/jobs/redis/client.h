#pragma once

#include "services/redis/connection.h"

namespace proxyd::jobs::redis {

using proxyd::redis::Command;
using proxyd::redis::Connection;
using proxyd::redis::Value;

}  // namespace proxyd::jobs::redis
