#include "handlers/backend/transport.h"

#include "handlers/backend/http1/http1_transport.h"
#include "handlers/backend/http1/private_connections.h"

namespace proxyd::backend {

std::unique_ptr<Transport> make_transport(io::Loop& loop, Server& server, std::shared_ptr<tls::Client> tls) {
  return std::make_unique<Http1Transport>(loop, server, std::move(tls));
}

std::optional<balance::ServerId> server_with_affinity(const Pool& pool, const CallParams& params) {
  const PrivateConnections* const kept = PrivateConnections::find(params.connection);
  if (kept == nullptr) return std::nullopt;
  const std::shared_ptr<Server> server = kept->find_server(pool, params.client);
  return server ? std::optional(server->id) : std::nullopt;
}

}  // namespace proxyd::backend
