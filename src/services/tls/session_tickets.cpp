#include "services/tls/session_tickets.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace proxyd::tls {
namespace {

// The return values of OpenSSL's ticket key callback.
constexpr int kError = -1;
constexpr int kNoKey = 0;
constexpr int kReady = 1;
constexpr int kReadyButRenew = 2;

bool set_mac_key(EVP_MAC_CTX* mac, const ipc::TicketKey& key) {
  std::array digest = std::to_array("SHA256");
  const std::array settings{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                            OSSL_PARAM_construct_end()};
  return EVP_MAC_init(mac, key.mac_key.data(), key.mac_key.size(), settings.data()) == 1;
}

int provide_key(SSL* ssl, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac,
                int encrypting) {
  const auto& keys = *static_cast<const ipc::TicketKeys*>(SSL_get_app_data(ssl));
  const std::span<uint8_t, sizeof(ipc::TicketKey::Name)> key_name(name, sizeof(ipc::TicketKey::Name));
  const ipc::TicketKey* key = encrypting != 0 ? keys.newest() : keys.find(key_name);
  if (key == nullptr) return kNoKey;
  if (encrypting != 0) {
    std::ranges::copy(key->name, key_name.begin());
    if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) != 1) return kError;
  }
  if (EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nullptr, key->cipher_key.data(), iv, encrypting) != 1 ||
      !set_mac_key(mac, *key)) {
    return kError;
  }
  // A TLS 1.3 client uses each ticket once.
  const bool renew = encrypting == 0 && (key != keys.newest() || SSL_version(ssl) >= TLS1_3_VERSION);
  return renew ? kReadyButRenew : kReady;
}

// Rejects a ticket whose client certificate has expired. Otherwise ticket renewal would admit the client
// indefinitely.
SSL_TICKET_RETURN check_ticket(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*key_name*/,
                               size_t /*size*/, SSL_TICKET_STATUS status, void* /*argument*/) {
  if (status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW)
    return SSL_TICKET_RETURN_IGNORE_RENEW;
  const X509* client = SSL_SESSION_get0_peer(session);
  if (client != nullptr && X509_cmp_current_time(X509_get0_notAfter(client)) <= 0)
    return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void enable_session_tickets(SSL_CTX& context) {
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_timeout(&context, ipc::TicketKeys::kTicketLife / std::chrono::seconds(1));
  SSL_CTX_set_num_tickets(&context, 1);
  SSL_CTX_set_tlsext_ticket_key_evp_cb(&context, provide_key);
  SSL_CTX_set_session_ticket_cb(&context, nullptr, check_ticket, nullptr);
}

void set_ticket_keys(SSL& ssl, const ipc::TicketKeys& keys) {
  SSL_set_app_data(&ssl, const_cast<ipc::TicketKeys*>(&keys));
}

}  // namespace proxyd::tls
