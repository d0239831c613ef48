#pragma once

#include "handlers/backend/pool.h"

namespace proxyd::runner {

// A config and the TLS contexts that the runner needs for it. It is built off the loop, and is immutable.
struct Setup {
  static Result<Setup> build(std::string_view wire);

  config::Config config;
  std::vector<tls::ClientContext> tls_clients;
};

// Returns pools that keep `setup` alive.
std::shared_ptr<backend::Pools> make_pools(std::shared_ptr<Setup> setup, uint64_t generation,
                                           backend::PoolRegistry& registry);

}  // namespace proxyd::runner
