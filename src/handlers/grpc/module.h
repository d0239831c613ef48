#pragma once

#include "request/routing/module.h"

namespace proxyd::grpc {

// Streams gRPC calls, and enforces their deadlines, on a route whose backends all speak HTTP/2.
extern const routing::Module kModule;

}  // namespace proxyd::grpc
