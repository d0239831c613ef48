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

}  // namespace proxyd::backend
