#include "services/tls/server.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>

#include "core/base/check.h"
#include "core/base/owned.h"
#include "core/base/text.h"
#include "services/tls/session_tickets.h"

namespace proxyd::tls {
namespace {

// Every cipher here has forward secrecy and authenticated encryption, as HTTP/2 requires.
constexpr const char* kTls12Ciphers =
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:"
    "ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305";
constexpr const char* kTls13Ciphers =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
constexpr const char* kGroups = "X25519:P-256:P-384:P-521";

// ALPN wire format: each name is preceded by its length.
constexpr std::string_view kAllProtocols = "\2h2\10http/1.1\10http/1.0";
constexpr std::string_view kHttp1Protocols = kAllProtocols.substr(3);
constexpr std::string_view kChallengeProtocol = "\12acme-tls/1";

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
std::string_view text_of(const unsigned char* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

std::string digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  PROXYD_CHECK(SHA256(bytes_of(text), text.size(), sum.data()) != nullptr);
  return std::string(text_of(sum.data(), sum.size()));
}

bool set_policy(SSL_CTX* context, const config::ListenerTls& settings) {
  SSL_CTX_set_options(context,
                      SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA | SSL_OP_NO_COMPRESSION);
  // Send the chain from the certificate file, and never one that OpenSSL builds from the client CA.
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  const int version = settings.min_version == config::TlsVersion::v1_3 ? TLS1_3_VERSION : TLS1_2_VERSION;
  const auto& [tls12, tls13] = settings.ciphers;
  // Without parameters, OpenSSL would skip any DHE ciphers in the list.
  if (!tls12.empty()) SSL_CTX_set_dh_auto(context, 1);
  return SSL_CTX_set_min_proto_version(context, version) == 1 &&
         SSL_CTX_set_cipher_list(context, tls12.empty() ? kTls12Ciphers : tls12.c_str()) == 1 &&
         SSL_CTX_set_ciphersuites(context, tls13.empty() ? kTls13Ciphers : tls13.c_str()) == 1 &&
         SSL_CTX_set1_groups_list(context, kGroups) == 1;
}

Result<> require_client_certificates(SSL_CTX* context, const config::Attachment& authorities) {
  const std::string_view pem = authorities.bytes();
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  size_t count = 0;
  while (
      const Owned<X509, X509_free> authority{PEM_read_bio_X509_AUX(input.get(), nullptr, nullptr, nullptr)}) {
    if (X509_STORE_add_cert(store, authority.get()) != 1 ||
        SSL_CTX_add_client_CA(context, authority.get()) != 1)
      return file_error(authorities, "cannot be trusted");
    ++count;
  }
  if (count == 0 || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return file_error(authorities, "cannot read a PEM certificate");
  ERR_clear_error();
  // Allows trusting an intermediate without trusting everything else that its root has signed.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return {};
}

bool offers(std::string_view list, std::string_view entry) {
  for (; !list.empty(); list.remove_prefix(std::min(list.size(), 1 + size_t{*bytes_of(list)}))) {
    if (list.starts_with(entry)) return true;
  }
  return false;
}

// Returns the first of our protocols that the client offers, or an empty string.
std::string_view choose_protocol(std::string_view ours, std::string_view theirs) {
  while (!ours.empty()) {
    const std::string_view entry = ours.substr(0, 1 + size_t{*bytes_of(ours)});
    if (offers(theirs, entry)) return entry.substr(1);
    ours.remove_prefix(entry.size());
  }
  return {};
}

// A browser ends an HTTP/2 connection whose cipher lacks forward secrecy or authenticated encryption.
bool cipher_suits_http2(const SSL& ssl) {
  const SSL_CIPHER* cipher = SSL_get_pending_cipher(&ssl);
  return cipher == nullptr ||
         (SSL_CIPHER_is_aead(cipher) == 1 && SSL_CIPHER_get_kx_nid(cipher) != NID_kx_rsa);
}

// The name follows the size of the list, its own type and its own size. OpenSSL fails the handshake later if
// those are wrong, or if there is a second name.
std::string_view name_in_extension(std::string_view server_name_extension) {
  constexpr size_t kBeforeName = 5;
  return server_name_extension.substr(std::min(kBeforeName, server_name_extension.size()));
}

int automatic_handshake_index() {
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

// Null unless the listener has `tls: auto`.
AutomaticHandshake* automatic_handshake_of(const SSL& ssl) {
  return static_cast<AutomaticHandshake*>(SSL_get_ex_data(&ssl, automatic_handshake_index()));
}

std::string_view hello_extension(SSL& ssl, unsigned type) {
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  SSL_client_hello_get0_ext(&ssl, type, &bytes, &size);
  return text_of(bytes, size);
}

// An authority offers only the challenge's protocol (RFC 8737), and has no client certificate.
void detect_challenge(SSL& ssl, std::string_view server_name, AutomaticHandshake& handshake) {
  constexpr size_t kListSizeBytes = 2;
  const std::string_view offer = hello_extension(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation);
  if (offer.substr(std::min(kListSizeBytes, offer.size())) != kChallengeProtocol ||
      handshake.source.find_challenge(lowercase(server_name)) == nullptr)
    return;
  handshake.is_challenge = true;
  SSL_set_verify(&ssl, SSL_VERIFY_NONE, nullptr);
  SSL_set_options(&ssl, SSL_OP_NO_TICKET);
  SSL_set_num_tickets(&ssl, 0);
}

std::string subject_of(const X509& certificate) {
  const Owned<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  if (!output ||
      X509_NAME_print_ex(output.get(), X509_get_subject_name(&certificate), 0, XN_FLAG_RFC2253) < 0) {
    ERR_clear_error();
    return {};
  }
  char* text = nullptr;
  const long size = BIO_get_mem_data(output.get(), &text);
  return {text, text + size};
}

}  // namespace

void Server::ContextDeleter::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }

Result<std::shared_ptr<const Server>> Server::make(const config::Listener& listener,
                                                   CertificateChooser chooser) {
  const config::ListenerTls& settings = *listener.tls;
  auto server = std::make_shared<Server>(std::move(chooser));
  server->protocols_ = listener.http2 ? kAllProtocols : kHttp1Protocols;
  const std::string_view authorities = settings.client_ca ? settings.client_ca->bytes() : "";
  // A TLS 1.2 session keeps its cipher when it resumes, even one that the list no longer has.
  server->scope_ = digest(concat(listener.address.to_string(), '\0', authorities, settings.ciphers.tls12));
  server->client_ca_hash_ = std::hash<std::string_view>()(authorities);
  server->context_.reset(SSL_CTX_new(TLS_server_method()));
  SSL_CTX* context = server->context_.get();
  if (context == nullptr || !set_policy(context, settings))
    return Error{
        concat(listener.address.to_string(), ": OpenSSL lacks the versions or ciphers that TLS needs")};
  if (settings.client_ca) {
    if (const auto set = require_client_certificates(context, *settings.client_ca); !set) return set.error();
  }
  enable_session_tickets(*context);
  server->install_callbacks();
  return std::shared_ptr<const Server>(std::move(server));
}

void Server::install_callbacks() {
  const auto on_hello = [](SSL* ssl, int* alert, void* self) {
    if (static_cast<const Server*>(self)->accepts_hello(*ssl)) return SSL_CLIENT_HELLO_SUCCESS;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_CLIENT_HELLO_ERROR;
  };
  const auto on_name = [](SSL*, int*, void*) { return SSL_TLSEXT_ERR_OK; };
  // OpenSSL skips this callback for a resumed session.
  const auto on_certificate_wanted = [](SSL* ssl, void* self) {
    return int{static_cast<const Server*>(self)->use_certificates(*ssl)};
  };
  const auto on_protocols = [](SSL* ssl, const unsigned char** chosen, unsigned char* size,
                               const unsigned char* offered, unsigned offered_size, void* self) {
    const std::string_view ours = static_cast<const Server*>(self)->protocols_for(*ssl);
    const std::string_view protocol = choose_protocol(ours, text_of(offered, offered_size));
    *chosen = bytes_of(protocol);
    *size = static_cast<unsigned char>(protocol.size());
    return protocol.empty() ? SSL_TLSEXT_ERR_ALERT_FATAL : SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_client_hello_cb(context_.get(), on_hello, this);
  SSL_CTX_set_tlsext_servername_callback(context_.get(), +on_name);
  SSL_CTX_set_cert_cb(context_.get(), on_certificate_wanted, this);
  SSL_CTX_set_alpn_select_cb(context_.get(), on_protocols, this);
}

// Ties sessions to the listener, its client CA and the SNI name, since OpenSSL resumes a session only if its
// ID context matches. OpenSSL checks the ticket before it parses SNI, so the raw extension is used. An
// unknown name is rejected here too, since a resumed session skips the choice of a certificate.
bool Server::accepts_hello(SSL& ssl) const {
  const std::string_view extension = hello_extension(ssl, TLSEXT_TYPE_server_name);
  const std::string_view name = name_in_extension(extension);
  AutomaticHandshake* automatic = automatic_handshake_of(ssl);
  if (automatic != nullptr) detect_challenge(ssl, name, *automatic);
  const bool is_challenge = automatic != nullptr && automatic->is_challenge;
  if (!is_challenge && !chooser_.accepts(name, automatic)) return false;
  const std::string context = digest(is_challenge ? "challenge" : scope_ + lowercase(extension));
  return SSL_set_session_id_context(&ssl, bytes_of(context), static_cast<unsigned>(context.size())) == 1;
}

bool Server::use_certificates(SSL& ssl) const {
  const char* sent = SSL_get_servername(&ssl, TLSEXT_NAMETYPE_host_name);
  const std::string_view name = sent != nullptr ? sent : "";
  AutomaticHandshake* automatic = automatic_handshake_of(ssl);
  const KeySet* keys = automatic != nullptr && automatic->is_challenge
                           ? automatic->source.find_challenge(lowercase(name))
                           : chooser_.choose(name, automatic);
  return keys != nullptr && std::ranges::all_of(*keys, [&ssl](const auto& certified) {
           return use_certificate(ssl, *certified);
         });
}

std::string_view Server::protocols_for(const SSL& ssl) const {
  const AutomaticHandshake* automatic = automatic_handshake_of(ssl);
  if (automatic != nullptr && automatic->is_challenge) return kChallengeProtocol;
  return cipher_suits_http2(ssl) ? protocols_ : kHttp1Protocols;
}

void Server::allow_automatic(SSL& ssl, AutomaticHandshake& state) const {
  if (chooser_.is_automatic()) SSL_set_ex_data(&ssl, automatic_handshake_index(), &state);
}

SslPtr Server::make_ssl(const ipc::TicketKeys& keys) const {
  SslPtr ssl(SSL_new(context_.get()));
  if (ssl) set_ticket_keys(*ssl, keys);
  return ssl;
}

Result<Servers> make_servers(const config::Config& config) {
  Servers servers;
  // Loaded lazily, so that a site without TLS never starts OpenSSL.
  std::shared_ptr<const CertificateIndex> shared;
  const auto names = std::make_shared<const AutomaticNames>(config.automatic_names);
  for (const config::Listener& listener : config.listeners) {
    if (!listener.tls) continue;
    if (!shared) {
      const auto loaded = CertificateIndex::load(config.certificates);
      if (!loaded) return loaded.error();
      shared = *loaded;
    }
    const auto own = CertificateIndex::load(listener.tls->certificates);
    if (!own) return own.error();
    const auto server = Server::make(
        listener,
        {{*own, shared}, listener.has_automatic_tls() ? names : nullptr, listener.tls->unknown_name});
    if (!server) return server.error();
    servers[listener.address.to_string()] = *server;
  }
  return servers;
}

bool handshake_has_started(const SSL& ssl) { return SSL_in_before(&ssl) == 0; }

config::TlsVersion version_of(const SSL& ssl) {
  return SSL_version(&ssl) >= TLS1_3_VERSION ? config::TlsVersion::v1_3 : config::TlsVersion::v1_2;
}

bool chose_http2(const SSL& ssl) {
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(&ssl, &protocol, &size);
  return text_of(protocol, size) == "h2";
}

std::shared_ptr<const ClientCertificate> client_certificate(const SSL& ssl) {
  const X509* certificate = SSL_get0_peer_certificate(&ssl);
  if (certificate == nullptr) return nullptr;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  PROXYD_CHECK(X509_digest(certificate, EVP_sha256(), sum.data(), nullptr) == 1);
  return std::make_shared<const ClientCertificate>(
      ClientCertificate{subject_of(*certificate), {sum.begin(), sum.end()}});
}

}  // namespace proxyd::tls
