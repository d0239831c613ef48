#include "process/runner/setup.h"

#include "config/load.h"
#include "handlers/modules.h"

namespace proxyd::runner {

Result<Setup> Setup::build(std::string_view wire) {
  auto config = config::from_wire(handlers::schema(), wire);
  if (!config) return config.error();
  config->drop_routes();
  auto clients = tls::make_client_contexts(*config);
  if (!clients) return clients.error();
  return Setup{std::move(*config), std::move(*clients)};
}

std::shared_ptr<backend::Pools> make_pools(std::shared_ptr<Setup> setup, uint64_t generation,
                                           backend::PoolRegistry& registry) {
  auto pools = std::make_unique<backend::Pools>(registry, setup->config, setup->tls_clients, generation);
  return {pools.release(), [setup = std::move(setup)](const backend::Pools* finished) mutable {
            delete finished;
            setup.reset();
          }};
}

}  // namespace proxyd::runner
