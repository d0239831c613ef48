#pragma once

#include <map>
#include <memory>
#include <string>

#include "config/config.h"
#include "core/ipc/ticket_keys.h"
#include "services/tls/certificate_chooser.h"
#include "services/tls/socket.h"

struct ssl_ctx_st;

namespace proxyd::tls {

// One listener's TLS configuration. A single OpenSSL context serves any number of certificates, since each
// connection is given the certificates for its SNI name.
class Server : Pinned {
 public:
  // `listener.tls` must be set. Any thread may call this.
  static Result<std::shared_ptr<const Server>> make(const config::Listener& listener,
                                                    CertificateChooser chooser);
  explicit Server(CertificateChooser chooser) : chooser_(std::move(chooser)) {}

  // Makes an SSL object for accept(), or returns null if memory runs out. This server and `keys` must outlive
  // the handshake.
  SslPtr make_ssl(const ipc::TicketKeys& keys) const;
  // Lets the handshake use automatic certificates, if the listener has them. `state` must outlive it.
  void allow_automatic(ssl_st& ssl, AutomaticHandshake& state) const;
  // A hash of the client CA, which shows whether a reload has changed the clients that a listener trusts.
  uint64_t client_ca_hash() const { return client_ca_hash_; }
  bool has_certificates() const { return chooser_.is_automatic() || chooser_.has_configured_certificates(); }

 private:
  struct ContextDeleter {
    void operator()(ssl_ctx_st* context) const;
  };

  void install_callbacks();
  bool accepts_hello(ssl_st& ssl) const;
  bool use_certificates(ssl_st& ssl) const;
  std::string_view protocols_for(const ssl_st& ssl) const;

  std::unique_ptr<ssl_ctx_st, ContextDeleter> context_;
  CertificateChooser chooser_;
  uint64_t client_ca_hash_ = 0;
  std::string scope_;           // a digest of the listener's address, client CA and ciphers
  std::string_view protocols_;  // for ALPN, best first
};

using Servers = std::map<std::string, std::shared_ptr<const Server>>;  // by the listener's address

Result<Servers> make_servers(const config::Config& config);

// Identifies the certificate that a client presented.
struct ClientCertificate {
  std::string subject;      // in RFC 2253 form, in printable ASCII
  std::string fingerprint;  // SHA-256, as bytes; unlike the subject, no two certificates share it
};

// True once OpenSSL has processed any bytes from the client.
bool handshake_has_started(const ssl_st& ssl);
// Call the next three only after the handshake.
config::TlsVersion version_of(const ssl_st& ssl);
bool chose_http2(const ssl_st& ssl);
// Returns null if the client presented no certificate.
std::shared_ptr<const ClientCertificate> client_certificate(const ssl_st& ssl);

}  // namespace proxyd::tls
