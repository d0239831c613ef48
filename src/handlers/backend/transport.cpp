#include "handlers/backend/transport.h"

#include "handlers/backend/cgi/fastcgi_transport.h"
#include "handlers/backend/cgi/uwsgi_transport.h"
#include "handlers/backend/http1/http1_transport.h"
#include "handlers/backend/http1/private_connections.h"
#include "handlers/backend/http2/http2_transport.h"

namespace proxyd::backend {

std::unique_ptr<Transport> make_transport(config::Protocol protocol, io::Loop& loop, Server& server,
                                          std::shared_ptr<tls::Client> tls) {
  switch (protocol) {
    case config::Protocol::http1: break;
    case config::Protocol::http2: return std::make_unique<Http2Transport>(loop, server, std::move(tls));
    case config::Protocol::fastcgi: return std::make_unique<FastCgiTransport>(loop, server, std::move(tls));
    case config::Protocol::uwsgi: return std::make_unique<UwsgiTransport>(loop, server, std::move(tls));
  }
  return std::make_unique<Http1Transport>(loop, server, std::move(tls));
}

std::optional<balance::ServerId> server_with_affinity(const Pool& pool, const CallParams& params) {
  const PrivateConnections* const kept = PrivateConnections::find(params.connection);
  if (kept == nullptr) return std::nullopt;
  const std::shared_ptr<Server> server = kept->find_server(pool, params.client);
  return server ? std::optional(server->id) : std::nullopt;
}

}  // namespace proxyd::backend
