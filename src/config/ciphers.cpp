#include "config/ciphers.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>

#include "config/wording.h"
#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr auto kTls13Suites = std::to_array<std::string_view>(
    {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256",
     "TLS_AES_128_CCM_SHA256", "TLS_AES_128_CCM_8_SHA256"});

bool selects_tls12_cipher(const std::string& list) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  const bool selects = context && list.find('\0') == std::string::npos &&
                       SSL_CTX_set_cipher_list(context.get(), list.c_str()) == 1;
  ERR_clear_error();
  return selects;
}

// Returns false if `word` is not known. A word that removes or moves ciphers may name ones that this OpenSSL
// no longer has, as in "!RC4".
bool add_cipher(std::string_view word, Ciphers& ciphers) {
  const bool is_tls13 = std::ranges::count(kTls13Suites, word) > 0;
  const bool adds = word.find_first_of("!-+@") != 0;
  if (!is_tls13 && adds && !selects_tls12_cipher(std::string(word))) return false;
  std::string& list = is_tls13 ? ciphers.tls13 : ciphers.tls12;
  list += concat(list.empty() ? "" : ":", word);
  return true;
}

// Returns false after a mistake.
bool read_cipher_item(Binder& binder, const Node& item, Ciphers& ciphers) {
  if (!binder.expect_scalar(item, "a cipher's name")) return false;
  for (std::string_view rest = item.text; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(":, \t\n"));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    if (word.empty()) continue;
    if (word.find("TLS_") == 1) {
      binder.refuse(item, concat("can only list the TLS 1.3 ciphers that are wanted", point_at(word)));
      return false;
    }
    if (add_cipher(word, ciphers)) continue;
    binder.refuse(item, concat("has a name that is not in `openssl ciphers ALL`", point_at(word)));
    return false;
  }
  return true;
}

void read_ciphers(Binder& binder, const Node& node, Ciphers& ciphers) {
  for (const Node* item : items_of(node)) {
    if (!read_cipher_item(binder, *item, ciphers)) return;
  }
  if (ciphers.tls12.empty() ? ciphers.tls13.empty() : !selects_tls12_cipher(ciphers.tls12))
    binder.mistake(node.at, "this list selects no cipher, or has a rule that OpenSSL cannot read");
}

}  // namespace

Type<Ciphers> cipher_list() { return {{"a list of ciphers"}, read_ciphers}; }

}  // namespace proxyd::config
