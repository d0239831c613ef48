#include "services/tls/client.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <map>
#include <new>
#include <tuple>

#include "core/base/owned.h"
#include "core/base/text.h"
#include "services/tls/certificate_reader.h"

namespace proxyd::tls {
namespace {

using ClientRef = std::shared_ptr<Client>;

// In ALPN, each name follows its length.
constexpr std::string_view kHttp1Offer = "\x08http/1.1";
constexpr std::string_view kHttp2Offer = "\x02h2";

// Returns the ex_data index under which each connection holds a reference to its Client.
int client_index() {
  const auto free = [](void*, void* client, CRYPTO_EX_DATA*, int, long, void*) {
    delete static_cast<ClientRef*>(client);
  };
  static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, free);
  return index;
}

int on_new_session(SSL* ssl, SSL_SESSION* session) {
  (*static_cast<ClientRef*>(SSL_get_ex_data(ssl, client_index())))->save_session(*session);
  return 0;
}

// OpenSSL may invalidate a session that a connection uses, so each connection gets its own copy.
std::shared_ptr<SSL_SESSION> copy_of(const SSL_SESSION& session) {
  return {SSL_SESSION_dup(&session), SSL_SESSION_free};
}

bool trust(SSL_CTX& context, std::string_view pem) {
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  if (!input) return false;
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  bool found = false;
  while (X509* authority = PEM_read_bio_X509_AUX(input.get(), nullptr, no_passphrase, nullptr)) {
    found |= X509_STORE_add_cert(SSL_CTX_get_cert_store(&context), authority) == 1;
    X509_free(authority);
  }
  return found;
}

// OpenSSL searches a CA folder during the handshake, which blocks the loop. The CA bundle is read here
// instead, if there is one and the environment names no folder.
bool trust_system(SSL_CTX& context) {
  SSL_CTX_set_default_verify_file(&context);
  const bool has_bundle = sk_X509_OBJECT_num(X509_STORE_get0_objects(SSL_CTX_get_cert_store(&context))) > 0;
  if (has_bundle && secure_getenv(X509_get_default_cert_dir_env()) == nullptr) return true;
  return SSL_CTX_set_default_verify_dir(&context) == 1;
}

bool configure(SSL_CTX& context, const config::BackendTls& settings) {
  if (SSL_CTX_get_min_proto_version(&context) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
  SSL_CTX_set_options(&context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(&context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(&context, on_new_session);
  if (!settings.verify) return true;
  SSL_CTX_set_verify(&context, SSL_VERIFY_PEER, nullptr);
  // Any trusted certificate ends a chain, even an intermediate or the server's own certificate.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(&context), X509_V_FLAG_PARTIAL_CHAIN);
  return settings.ca ? trust(context, settings.ca->bytes()) : trust_system(context);
}

// Backends for which this is equal can share a context.
auto context_key(const config::BackendTls& settings) {
  const auto path_of = [](const std::optional<config::Attachment>& file) { return file ? file->path : ""; };
  return std::tuple(settings.verify, path_of(settings.ca), path_of(settings.cert), path_of(settings.key));
}

}  // namespace

Result<ClientContext> make_client_context(const config::BackendTls& settings) {
  ClientContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const bool is_ready = context && configure(*context, settings);
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  const auto failure = [](std::string_view cause) { return Error{concat("cannot set up TLS: ", cause)}; };
  if (!is_ready) return failure(reason != nullptr ? reason : "no reason given");
  if (!settings.cert || !settings.key) return context;
  const Result<> used = use_certificate(*context, {*settings.cert, *settings.key});
  if (!used) return failure(used.error().message);
  return context;
}

Result<std::vector<ClientContext>> make_client_contexts(const config::Config& config) {
  std::vector<ClientContext> contexts(config.backends.size());
  std::map<decltype(context_key({})), ClientContext> by_settings;
  for (size_t index = 0; index < contexts.size(); ++index) {
    const config::Backend& backend = config.backends[index];
    if (!backend.has_tls_server()) continue;
    ClientContext& shared = by_settings[context_key(backend.tls)];
    if (!shared) {
      Result<ClientContext> made = make_client_context(backend.tls);
      if (!made) return Error{concat("backend ", backend.name, ": ", made.error().message)};
      shared = std::move(*made);
    }
    contexts[index] = shared;
  }
  return contexts;
}

Client::Client(ClientContext context, std::string host, config::Protocol protocol)
    : context_(std::move(context)), host_(std::move(host)), protocol_(protocol) {
  // Names in SNI and in certificates have no trailing dot.
  if (host_.ends_with('.')) host_.pop_back();
  PROXYD_CHECK(!host_.empty());
}

io::SocketPtr Client::connect(io::Loop& loop, const os::SocketAddress& address, io::SocketHandler& handler) {
  SslPtr ssl(SSL_new(context_.get()));
  auto client = std::make_unique<ClientRef>(shared_from_this());
  if (!ssl || !set_server_name(*ssl) || !offer_protocol(*ssl) ||
      SSL_set_ex_data(ssl.get(), client_index(), client.get()) != 1)
    throw std::bad_alloc();
  std::ignore = client.release();
  offer_session(*ssl);
  return tls::connect(loop, address, std::move(ssl), handler);
}

bool Client::set_server_name(SSL& ssl) const {
  X509_VERIFY_PARAM* wanted = SSL_get0_param(&ssl);
  // SNI cannot carry an IP address.
  if (os::IpAddress::parse(host_)) return X509_VERIFY_PARAM_set1_ip_asc(wanted, host_.c_str()) == 1;
  X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return X509_VERIFY_PARAM_set1_host(wanted, host_.data(), host_.size()) == 1 &&
         SSL_set_tlsext_host_name(&ssl, host_.c_str()) == 1;
}

bool Client::offer_protocol(SSL& ssl) const {
  if (protocol_ != config::Protocol::http1 && protocol_ != config::Protocol::http2) return true;
  const std::string_view offer = protocol_ == config::Protocol::http2 ? kHttp2Offer : kHttp1Offer;
  return SSL_set_alpn_protos(&ssl, reinterpret_cast<const unsigned char*>(offer.data()),
                             static_cast<unsigned>(offer.size())) == 0;
}

void Client::offer_session(SSL& ssl) {
  const std::lock_guard lock(mutex_);
  if (session_) SSL_set_session(&ssl, copy_of(*session_).get());
}

void Client::save_session(const SSL_SESSION& session) {
  std::shared_ptr<SSL_SESSION> copy = copy_of(session);
  const std::lock_guard lock(mutex_);
  session_.swap(copy);
}

bool chose_http2(const Socket& socket) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(&socket.ssl(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == kHttp2Offer.substr(1);
}

VerifyError verify_error_of(const Socket& socket) {
  switch (SSL_get_verify_result(&socket.ssl())) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return VerifyError::name;
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID: return VerifyError::dates;
    default: return VerifyError::chain;
  }
}

}  // namespace proxyd::tls
