#pragma once

#include "simulation/message.h"
#include "simulation/request.h"

// What the ledger requires of a gRPC call, beyond what it requires of any request.
namespace proxyd::sim {

// Checks the head that reached a server.
void check_call_head(World& world, const Request& request, const Message& head);

// For a response that has ended in good order. Returns the grpc-status if proxyd chose it, and nothing if it
// is the server's.
std::optional<size_t> check_call_status(World& world, const Request& request, const Message& response,
                                        size_t http_status);

// The grpc-status that the script leads proxyd to choose.
std::optional<size_t> expected_own_status(const Request& request);

// Called when a server learns that proxyd has given up a call.
void check_cancellation_was_prompt(World& world, const Request& request);

}  // namespace proxyd::sim
