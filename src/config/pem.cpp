#include "config/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "config/der_decoder.h"
#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

struct Block {
  bool is_certificate() const { return label.ends_with("CERTIFICATE"); }
  bool is_key() const { return label.ends_with("PRIVATE KEY"); }

  std::string label;
  bool is_encrypted = false;
  std::string der;
};

// Also empties OpenSSL's queue of errors.
std::string take_openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

// Unlike OpenSSL's typed readers, PEM_read_bio() never asks for a passphrase.
std::optional<Block> read_block(BIO& input) {
  char* label = nullptr;
  char* header = nullptr;
  unsigned char* der = nullptr;
  long size = 0;
  if (PEM_read_bio(&input, &label, &header, &der, &size) != 1) return std::nullopt;
  Block block{label, concat(label, header).find("ENCRYPTED") != std::string::npos, {der, der + size}};
  OPENSSL_free(label);
  OPENSSL_free(header);
  OPENSSL_clear_free(der, static_cast<size_t>(size));
  return block;
}

// DER starts with a SEQUENCE tag, and then a length or a version that no text would have.
bool looks_like_der(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x30' && ((bytes[1] & 0x80) != 0 || bytes[2] == '\x02');
}

Result<std::vector<Block>> read_blocks(const Attachment& file) {
  const std::string_view bytes = file.bytes();
  if (bytes.empty()) return Error{concat(file.path, " is empty")};
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
  PROXYD_CHECK(input);
  std::vector<Block> blocks;
  while (std::optional<Block> block = read_block(*input)) blocks.push_back(std::move(*block));
  const bool is_whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!is_whole)
    return Error{
        concat(file.path, " is not valid PEM: block ", blocks.size() + 1, " is damaged or cut short")};
  if (!blocks.empty()) return blocks;
  return Error{concat(file.path, " is not PEM: ",
                      looks_like_der(bytes) ? "it looks like DER or PKCS #12, which openssl can convert"
                                            : "it has no -----BEGIN line")};
}

Error explain_refusal(const Attachment& file, const X509& certificate, std::string_view which) {
  const int code = ERR_GET_REASON(ERR_peek_last_error());
  const std::string reason = take_openssl_reason();
  if (code != SSL_R_EE_KEY_TOO_SMALL && code != SSL_R_CA_KEY_TOO_SMALL)
    return Error{concat("OpenSSL refuses ", which, " in ", file.path, ": ", reason)};
  return Error{concat(which, " in ", file.path, " has a key of ",
                      EVP_PKEY_get_bits(X509_get0_pubkey(&certificate)),
                      " bits, which is too weak for OpenSSL: use RSA of 2048 bits or more, or ECDSA P-256")};
}

}  // namespace

struct PemInspector::State {
  using Certificates = std::vector<std::shared_ptr<X509>>;

  Result<Certificates> certificates_in(const Attachment& file, std::string_view advice_if_key);
  std::shared_ptr<X509> decode_issuer(const std::string& der);

  // This context never makes a connection. It only applies this system's security level.
  Owned<SSL_CTX, SSL_CTX_free> context{SSL_CTX_new(TLS_server_method())};
  KeyDecoder key_decoder;
  std::unordered_map<std::string, std::shared_ptr<X509>> issuers;  // by their DER
  // The first certificate of the last chain that passed, and its file.
  std::shared_ptr<X509> leaf;
  std::string leaf_path;
  std::unordered_map<std::string, Result<>> authorities;  // by path
};

Result<PemInspector::State::Certificates> PemInspector::State::certificates_in(
    const Attachment& file, std::string_view advice_if_key) {
  const Result<std::vector<Block>> blocks = read_blocks(file);
  if (!blocks) return blocks.error();
  Certificates found;
  for (const Block& block : *blocks) {
    if (!block.is_certificate()) continue;
    std::shared_ptr<X509> certificate =
        found.empty() ? decode_certificate(block.der) : decode_issuer(block.der);
    if (!certificate) {
      return Error{concat("certificate ", found.size() + 1, " in ", file.path,
                          " is damaged: ", take_openssl_reason())};
    }
    found.push_back(std::move(certificate));
  }
  if (!found.empty()) return found;
  return Error{concat(file.path, " has no certificate",
                      std::ranges::any_of(*blocks, &Block::is_key) ? advice_if_key : "")};
}

std::shared_ptr<X509> PemInspector::State::decode_issuer(const std::string& der) {
  std::shared_ptr<X509>& issuer = issuers[der];
  if (!issuer) issuer = decode_certificate(der);
  return issuer;
}

PemInspector::PemInspector() : state_(std::make_unique<State>()) {}

PemInspector::~PemInspector() = default;

Result<CertificateSummary> PemInspector::inspect_chain(const Attachment& file) {
  SSL_CTX* context = state_->context.get();
  if (context == nullptr) return Error{concat("OpenSSL cannot start: ", take_openssl_reason())};
  const auto chain = state_->certificates_in(file, ", but a private key: are `cert` and `key` swapped?");
  if (!chain) return chain.error();
  X509* leaf = chain->front().get();
  if (SSL_CTX_use_certificate(context, leaf) != 1) return explain_refusal(file, *leaf, "the certificate");
  SSL_CTX_clear_chain_certs(context);
  for (size_t i = 1; i < chain->size(); ++i) {
    if (SSL_CTX_add1_chain_cert(context, (*chain)[i].get()) != 1)
      return explain_refusal(file, *(*chain)[i], concat("certificate ", i + 1));
  }
  state_->leaf = chain->front();
  state_->leaf_path = file.path;
  return CertificateSummary::of(*leaf);
}

Result<> PemInspector::inspect_key(const Attachment& file, const Attachment& chain) {
  const Result<std::vector<Block>> blocks = read_blocks(file);
  if (!blocks) return blocks.error();
  const auto block = std::ranges::find_if(*blocks, &Block::is_key);
  if (block == blocks->end()) {
    const bool is_certificate = std::ranges::any_of(*blocks, &Block::is_certificate);
    return Error{concat(file.path, " has no private key",
                        is_certificate ? ", but a certificate: are `cert` and `key` swapped?" : "")};
  }
  if (block->is_encrypted) {
    return Error{concat(file.path,
                        " is encrypted, and proxyd asks for no passphrase: decrypt it with `openssl pkey`")};
  }
  const PrivateKeyPtr key = state_->key_decoder.decode(block->der);
  if (!key)
    return Error{concat("the key in ", file.path, " is damaged, or of a kind that OpenSSL cannot read")};
  if (chain.path != state_->leaf_path || X509_check_private_key(state_->leaf.get(), key.get()) == 1)
    return {};
  ERR_clear_error();
  return Error{concat("the key in ", file.path, " does not match the first certificate in ", chain.path)};
}

Result<> PemInspector::inspect_authorities(const Attachment& file) {
  const auto [verdict, is_new] = state_->authorities.try_emplace(file.path);
  if (is_new) {
    const auto found = state_->certificates_in(file, ", but a private key");
    if (!found) verdict->second = found.error();
  }
  return verdict->second;
}

Result<CertificateSummary> summarise_certificate(const Attachment& file) {
  const Result<std::vector<Block>> blocks = read_blocks(file);
  if (!blocks) return blocks.error();
  const auto block = std::ranges::find_if(*blocks, &Block::is_certificate);
  const X509Ptr certificate = block != blocks->end() ? decode_certificate(block->der) : nullptr;
  if (!certificate)
    return Error{concat("cannot read a certificate in ", file.path, ": ", take_openssl_reason())};
  return CertificateSummary::of(*certificate);
}

}  // namespace proxyd::config
