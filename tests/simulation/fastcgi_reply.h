#pragma once

#include "simulation/reply.h"

namespace proxyd::sim {

// The response as FastCGI records, which are split and padded at random. `request_id` is the one that proxyd
// put in its records.
Reply compose_fastcgi_reply(World& world, Request& request, size_t request_id);

}  // namespace proxyd::sim
