#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/jobs.h"
#include "handlers/headers/header_rules.h"
#include "protocol/http/message.h"

// Scopes an idempotency key to the client that sent it. Job stores hold the resulting digests, so changing
// how they are computed invalidates the keys in use.
namespace proxyd::jobs {

// The parts of a request that can identify its sender.
struct ClientIdentity {
  const http::Fields& sent;            // the fields as the client sent them
  const http::RequestHead& delivered;  // the head after the route's header rules
  std::string_view host;               // the host as the client sent it
  std::string_view certificate;        // the client certificate's fingerprint, or empty
  std::span<const headers::HeaderValue> set_by_route;
};

// Returns a digest of the key and of the credentials that the queue's `idempotency_scope` selects.
std::string scoped_key(std::string_view key, const config::JobQueue& queue, const ClientIdentity& identity);

}  // namespace proxyd::jobs
