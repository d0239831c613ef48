#pragma once

#include "request/template.h"
#include "services/balance/hash.h"

namespace proxyd::backend {

// The hash of the value that `key` has for this request, which is the same in every process and build. It is
// 0 if there is no key, or if its value is empty.
inline uint64_t hash_of_key(const config::TemplatePtr& key, const request::Request& request) {
  static_assert(balance::stable_hash("") == 0);
  return key ? balance::stable_hash(key->expand(request, request::Template::Use::raw)) : 0;
}

// Equal for the requests that count as one client's in a backend's queue.
inline uint64_t fair_hash_of(const config::FairBy& fair_by, const request::Request& request) {
  if (!fair_by.is_on) return 0;
  const uint64_t hash = hash_of_key(fair_by.key, request);
  return hash != 0 ? hash : request.client_key();
}

}  // namespace proxyd::backend
