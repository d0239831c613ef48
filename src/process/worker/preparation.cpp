#include "process/worker/preparation.h"

#include "config/load.h"
#include "handlers/modules.h"

namespace proxyd::worker {

Result<Setup> Setup::build(std::string_view wire) {
  auto config = config::from_wire(handlers::schema(), wire);
  if (!config) return config.error();
  Setup product{.listeners = config->listeners,
                .log_level = config->log.level,
                .slow_callback = config->log.slow_callback,
                .recycle = config->recycle};
  auto snapshot = frontend::prepare_snapshot(std::move(*config));
  if (!snapshot) return snapshot.error();
  product.snapshot = std::move(*snapshot);
  return product;
}

}  // namespace proxyd::worker
