#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/jobs.h"
#include "handlers/headers/header_rules.h"
#include "protocol/http/message.h"

// Whose idempotency key it is. Stores hold these digests, so a change to them forgets the keys in use.
namespace proxyd::jobs {

// All that a request says of who sent it.
struct ClientIdentity {
  const http::Fields& sent;            // before proxyd dropped or added any
  const http::RequestHead& delivered;  // after the route's rules
  std::string_view host;               // as sent
  std::string_view certificate;        // its fingerprint; empty if there is none
  std::span<const headers::HeaderValue> set_by_route;
};

// A digest of the key, and of the credentials that the queue's `idempotency_scope` takes in.
std::string scoped_key(std::string_view key, const config::JobQueue& queue, const ClientIdentity& identity);

}  // namespace proxyd::jobs
