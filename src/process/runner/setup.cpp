#include "process/runner/setup.h"

#include "config/load.h"
#include "core/io/free_off_loop.h"
#include "handlers/modules.h"

namespace proxyd::runner {

Result<Setup> Setup::build(std::string_view wire) {
  auto config = config::from_wire(handlers::schema(), wire);
  if (!config) return config.error();
  auto clients = tls::make_client_contexts(*config);
  if (!clients) return clients.error();
  return Setup{std::move(*config), std::move(*clients)};
}

std::shared_ptr<backend::Pools> make_pools(Setup setup, uint64_t generation, backend::PoolRegistry& registry,
                                           io::ThreadPool& threads) {
  auto owned = std::make_shared<Setup>(std::move(setup));
  auto pools = std::make_unique<backend::Pools>(registry, owned->config, owned->tls_clients, generation);
  return {pools.release(), [owned = std::move(owned), &threads](const backend::Pools* finished) mutable {
            delete finished;
            io::free_off_loop(threads, std::move(owned));
          }};
}

}  // namespace proxyd::runner
