#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "config/config.h"
#include "core/ipc/ticket_keys.h"
#include "services/tls/certificate_index.h"
#include "services/tls/socket.h"

struct ssl_ctx_st;

namespace proxyd::tls {

// How one listener shakes hands. It has one OpenSSL context however many certificates it has, since each
// connection is given those for the name that it asks for.
class Server : Pinned {
 public:
  // `listener` has `tls`. `shared` holds the top-level certificates. Any thread may run it.
  static Result<std::shared_ptr<const Server>> make(const config::Listener& listener,
                                                    std::shared_ptr<const CertificateIndex> shared);

  // For accept(). This server must outlive the handshake, and `keys` too. Null if memory ran out.
  SslPtr make_ssl(const ipc::TicketKeys& keys) const;
  // Equal for two servers of one listener only if they trust the same clients.
  uint64_t client_ca_hash() const { return client_ca_hash_; }
  bool has_certificates() const { return fallback() != nullptr; }

 private:
  struct ContextDeleter {
    void operator()(ssl_ctx_st* context) const;
  };

  void install_callbacks();
  bool bind_session(ssl_st& ssl) const;
  const CertificateIndex::Choice* choose(std::string_view asked_for) const;
  const CertificateIndex::Choice* fallback() const;

  std::unique_ptr<ssl_ctx_st, ContextDeleter> context_;
  std::array<std::shared_ptr<const CertificateIndex>, 2> catalogues_;  // the listener's own, then the shared
  uint64_t client_ca_hash_ = 0;
  std::string scope_;           // a digest of its address and client CA
  std::string_view protocols_;  // for ALPN, best first
};

using Servers = std::map<std::string, std::shared_ptr<const Server>>;  // by the listener's address

Result<Servers> make_servers(const config::Config& config);

struct ClientCertificate {
  std::string subject;      // as RFC 2253 has it, in printable ASCII
  std::string fingerprint;  // SHA-256, as bytes; unlike the subject, no two certificates share it
};

// The client has sent something that OpenSSL has looked at.
bool handshake_has_started(const ssl_st& ssl);
// These two are for after the handshake.
bool chose_http2(const ssl_st& ssl);
// Null if the client showed none.
std::shared_ptr<const ClientCertificate> client_certificate(const ssl_st& ssl);

}  // namespace proxyd::tls
