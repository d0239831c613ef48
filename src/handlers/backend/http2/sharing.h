#pragma once

#include "protocol/http/message.h"

// Real servers answer some requests by closing the whole connection. Any client can send such a request, so
// it must not share a connection with other clients' requests.
namespace proxyd::backend {

enum class Sharing : uint8_t {
  always,
  if_limit_is_known,  // The head is large. A server that states a limit refuses it by stream, or gets none.
  never,
};

Sharing sharing_of(const http::RequestHead& request);

// Whether the request may have trailers that are sent. nginx and some gRPC servers close the connection at
// any.
bool passes_trailers(const http::RequestHead& request);

}  // namespace proxyd::backend
