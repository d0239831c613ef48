#pragma once

#include "frontend/context.h"

namespace proxyd::frontend {

// Takes a visitor that is past any PROXY header on to HTTP, by way of a handshake if its listener has TLS.
// `descriptor` is that of its socket.
void start_serving(Context& context, AcceptedClient accepted, int descriptor);

}  // namespace proxyd::frontend
