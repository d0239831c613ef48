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

// Whom to trust, and what to offer. It never changes, and belongs to no thread.
using ClientContext = std::shared_ptr<ssl_ctx_st>;

// By index into Config::backends; null for one with no https:// server. Those that trust alike share one.
// This may read the system's authorities, so it is not for a loop's thread.
Result<std::vector<ClientContext>> make_client_contexts(const config::Config& config);

// Begins connections to one server, and keeps its latest session for the next. Any thread may use it.
class Client : Pinned, public std::enable_shared_from_this<Client> {
 public:
  // `host` is the name or IP address that the certificate must have.
  Client(ClientContext context, std::string host);

  // As tls::connect(). The connection keeps this alive.
  io::SocketPtr connect(io::Loop& loop, const os::SocketAddress& address, io::SocketHandler& handler);
  // For OpenSSL's callback.
  void remember(const ssl_session_st& session);

 private:
  bool name_server(ssl_st& ssl) const;
  void offer_session(ssl_st& ssl);

  ClientContext context_;
  std::string host_;
  std::mutex mutex_;  // for the session
  std::shared_ptr<ssl_session_st> session_;
};

// Why a server's certificate did not verify.
enum class VerifyError : uint8_t { name, dates, chain };
VerifyError verify_error_of(const Socket& socket);

}  // namespace proxyd::tls
