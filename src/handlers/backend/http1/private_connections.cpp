#include "handlers/backend/http1/private_connections.h"

#include <algorithm>

#include "core/base/text.h"
#include "handlers/backend/connection_pool.h"

namespace proxyd::backend {
namespace {

// An HTTP/2 client may authenticate several connections at once, and any client one for each backend.
constexpr size_t kMostForOneClient = 8;

bool is_connection_scheme(std::string_view credentials) {
  return starts_with_ignoring_case(credentials, "NTLM") || starts_with_ignoring_case(credentials, "Nego") ||
         starts_with_ignoring_case(credentials, "Kerberos");
}

}  // namespace

bool authenticates_connection(const http::RequestHead& request) {
  return std::ranges::any_of(request.fields, [](const http::Field& field) {
    return (field.id == http::FieldId::authorization ||
            equals_ignoring_case(field.name, "Proxy-Authorization")) &&
           is_connection_scheme(field.value);
  });
}

struct PrivateConnections::Entry {
  Entry(io::Loop& loop, const std::shared_ptr<Server>& to, const os::IpAddress& address)
      : server(to), client(address), idle(loop) {}

  std::weak_ptr<Server> server;  // expires when a reload changes how the server is reached
  os::IpAddress client;
  ConnectionPool idle;  // holds one connection, until the server closes it
};

PrivateConnections& PrivateConnections::find_or_make(const request::ClientInfo& connection) {
  if (!connection.backend_state) connection.backend_state = std::make_unique<PrivateConnections>();
  return *find(&connection);
}

PrivateConnections::~PrivateConnections() = default;

std::shared_ptr<Server> PrivateConnections::find_server(const Pool& pool, const os::IpAddress& client) const {
  std::shared_ptr<Server> newest;
  for (const std::unique_ptr<Entry>& entry : entries_) {
    std::shared_ptr<Server> server = entry->server.lock();
    if (server && pool.has(*server) && entry->client == client && !entry->idle.empty())
      newest = std::move(server);
  }
  return newest;
}

io::SocketPtr PrivateConnections::take(const Server& server, const os::IpAddress& client) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if ((*entry)->server.lock().get() == &server && (*entry)->client == client && !(*entry)->idle.empty())
      return (*entry)->idle.take();
  }
  return nullptr;
}

void PrivateConnections::put(io::Loop& loop, const std::shared_ptr<Server>& server,
                             const os::IpAddress& client, io::SocketPtr socket) {
  std::erase_if(entries_, [](const auto& entry) { return entry->idle.empty() || entry->server.expired(); });
  if (entries_.size() == kMostForOneClient) entries_.erase(entries_.begin());
  entries_.push_back(std::make_unique<Entry>(loop, server, client));
  entries_.back()->idle.put(std::move(socket), kForever);
}

}  // namespace proxyd::backend
