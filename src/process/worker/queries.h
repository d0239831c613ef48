#pragma once

#include <string_view>

#include "handlers/backend/pool.h"
#include "services/control/json.h"

namespace proxyd::worker {

// Answers an order::Ask from the master. The topics are listed in services/control/worker_protocol.h.
Result<Json> answer_query(std::string_view topic, const Json& details, backend::Pools& pools);

}  // namespace proxyd::worker
