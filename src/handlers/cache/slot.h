#pragma once

#include "handlers/cache/request_key.h"
#include "services/cache/store.h"

namespace proxyd::cache {

// A request's place in the store.
struct Slot {
  static Slot of(std::shared_ptr<Store> store, const RequestKey& request) {
    const Key key{.hash = store->hash(request.text)};
    const uint64_t check = store->second_hash(request.text);
    return {std::move(store), key, check, request.url, request.credentials};
  }

  // Claims this key, or that of a compressed copy. Only a claim needs the URL's hash, so a hit is spared it.
  Store::Turn claim(Key wanted, const Version& seen, Store::Company company) const {
    wanted.url = store->hash(url);
    return store->claim(wanted, seen, company);
  }

  // Requests with and without credentials often get different answers for one key, so each kind has a marker,
  // as each variant does.
  uint64_t marker() const {
    const uint64_t kind = (credentials.has_authorization ? 2U : 0U) + (credentials.is_outside_key ? 1U : 0U);
    return (key.hash ^ key.variant) + kind * 0x9e3779b97f4a7c15U;
  }
  bool has_proved_uncacheable() const { return store->markers().has(marker(), store->loop().now()); }

  std::shared_ptr<Store> store;
  Key key;
  uint64_t check = 0;
  Url url;
  Credentials credentials;
};

// The largest response that a request copies whole. It holds that memory for as long as its client takes.
inline size_t largest_copy(const request::Request& request) {
  return std::min(32 * kKiB, 2 * request.worker.spools.memory().piece_size());
}

}  // namespace proxyd::cache
