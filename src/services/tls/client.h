#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/base/result.h"
#include "services/tls/socket.h"

struct ssl_ctx_st;
struct ssl_session_st;

// The client's side of TLS, toward https:// servers.
namespace proxyd::tls {

// The trusted CAs, client certificate and protocol settings for backend connections. It is immutable, so any
// thread may use it.
using ClientContext = std::shared_ptr<ssl_ctx_st>;

// This and the next may read the system's CA files, so do not call them on a loop's thread.
Result<ClientContext> make_client_context(const config::BackendTls& settings);
// Returns a context for each of Config::backends, or null for a backend with no https:// server. Backends
// with the same files and `verify` share a context.
Result<std::vector<ClientContext>> make_client_contexts(const config::Config& config);

// Opens TLS connections to one server, and keeps the latest session for resumption. It is thread-safe.
class Client : Pinned, public std::enable_shared_from_this<Client> {
 public:
  // `host` is the name or IP address that the certificate must have.
  Client(ClientContext context, std::string host, config::Protocol protocol = config::Protocol::http1);

  // Works like tls::connect(). The connection keeps this object alive.
  io::SocketPtr connect(io::Loop& loop, const os::SocketAddress& address, io::SocketHandler& handler);
  // Called by OpenSSL when the server issues a session.
  void save_session(const ssl_session_st& session);

 private:
  bool set_server_name(ssl_st& ssl) const;
  bool offer_protocol(ssl_st& ssl) const;
  void offer_session(ssl_st& ssl);

  ClientContext context_;
  std::string host_;
  config::Protocol protocol_;
  std::mutex mutex_;  // guards `session_`
  std::shared_ptr<ssl_session_st> session_;
};

// Whether the handshake ended with `h2` chosen by ALPN.
bool chose_http2(const Socket& socket);

// Why a server's certificate did not verify.
enum class VerifyError : uint8_t { name, dates, chain };
VerifyError verify_error_of(const Socket& socket);

}  // namespace proxyd::tls
