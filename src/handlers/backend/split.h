#pragma once

#include <span>
#include <vector>

#include "config/types.h"

// Shares of a route's requests between backends.
namespace proxyd::backend {

struct Share {
  size_t backend = 0;  // index into Config::backends
  uint32_t weight = 0;
  uint64_t name_hash = 0;  // unlike the index, this stays the same when the config is edited
};

// Reads a map from backends to their shares, and returns those above 0. After a mistake there may be none.
std::vector<Share> read_shares(config::Binder& binder, const config::Node& map,
                               const config::Type<size_t>& backend_reference);

// These two need at least one share.
const Share& share_for(std::span<const Share> shares, uint64_t key_hash);
const Share& largest_share(std::span<const Share> shares);

}  // namespace proxyd::backend
