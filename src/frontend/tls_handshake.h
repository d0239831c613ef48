#pragma once

#include "frontend/context.h"

namespace proxyd::frontend {

// Starts HTTP for a client whose PROXY header, if any, has been read. A TLS handshake comes first if the
// listener has TLS. `descriptor` is the descriptor of the client's socket.
void start_serving(Context& context, AcceptedClient accepted, int descriptor);

}  // namespace proxyd::frontend
