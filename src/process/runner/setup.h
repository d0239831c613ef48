#pragma once

#include "core/io/thread_pool.h"
#include "handlers/backend/pool.h"

namespace proxyd::runner {

// What the runner needs of a config. It is built off the loop, and never changes.
struct Setup {
  static Result<Setup> build(std::string_view wire);

  config::Config config;
  std::vector<tls::ClientContext> tls_clients;
};

// Pools that own the setup, and leave it to `threads` to free.
std::shared_ptr<backend::Pools> make_pools(Setup setup, uint64_t generation, backend::PoolRegistry& registry,
                                           io::ThreadPool& threads);

}  // namespace proxyd::runner
