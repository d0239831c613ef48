#include "services/tls/certificate_reader.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <optional>
#include <unordered_map>

#include "config/der_decoder.h"
#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::tls {
namespace {

void free_chain(STACK_OF(X509) * chain) { sk_X509_pop_free(chain, X509_free); }
void free_bytes(unsigned char* bytes) { OPENSSL_free(bytes); }

using BioPtr = Owned<BIO, BIO_free>;

}  // namespace

struct CertifiedKey {
  config::X509Ptr leaf;
  Owned<STACK_OF(X509), free_chain> chain{sk_X509_new_null()};
  config::PrivateKeyPtr key;
};

namespace {

// Without this callback, OpenSSL would prompt for a passphrase on the terminal.
int no_passphrase(char* /*room*/, int /*size*/, int /*writing*/, void* /*argument*/) { return -1; }

BioPtr read_from(std::string_view bytes) {
  return BioPtr(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

// Returns the DER of the next block that has this label, or one that OpenSSL takes for the same.
std::optional<std::string> next_block(BIO* input, const char* label) {
  unsigned char* bytes = nullptr;
  long size = 0;
  if (PEM_bytes_read_bio(&bytes, &size, nullptr, label, input, no_passphrase, nullptr) != 1)
    return std::nullopt;
  const Owned<unsigned char, free_bytes> der(bytes);
  return std::string(bytes, bytes + size);
}

}  // namespace

class CertificateReader::State {
 public:
  Result<CertifiedKeyPtr> read(const config::Certificate& files) {
    auto certified = std::make_shared<CertifiedKey>();
    if (!read_chain(files.cert.bytes(), *certified))
      return file_error(files.cert, "cannot read a PEM certificate");
    certified->key = read_key(files.key.bytes());
    if (!certified->key) return file_error(files.key, "cannot read an unencrypted PEM key");
    if (!trial_ || !use_certificate(*trial_, *certified))
      return file_error(files.cert, files.key.path == files.cert.path
                                        ? "cannot be used with its key"
                                        : concat("cannot be used with the key in ", files.key.path));
    return CertifiedKeyPtr(std::move(certified));
  }

 private:
  bool read_chain(std::string_view pem, CertifiedKey& certified) {
    const BioPtr input = read_from(pem);
    if (const auto der = next_block(input.get(), PEM_STRING_X509_TRUSTED))
      certified.leaf = config::decode_certificate(*der);
    if (!certified.leaf) return false;
    while (const auto der = next_block(input.get(), PEM_STRING_X509)) {
      X509* issuer = parse_intermediate(*der);
      if (issuer == nullptr || X509_add_cert(certified.chain.get(), issuer, X509_ADD_FLAG_UP_REF) != 1)
        return false;
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return false;
    ERR_clear_error();
    return true;
  }

  X509* parse_intermediate(const std::string& der) {
    config::X509Ptr& parsed = intermediates_[der];
    if (!parsed) parsed = config::decode_certificate(der);
    return parsed.get();
  }

  config::PrivateKeyPtr read_key(std::string_view pem) {
    if (const auto der = next_block(read_from(pem).get(), PEM_STRING_EVP_PKEY)) {
      if (config::PrivateKeyPtr key = key_decoder_.decode(*der)) return key;
    }
    // OpenSSL's own reader is far slower, but it gives the reason for a failure.
    ERR_clear_error();
    return config::PrivateKeyPtr(
        PEM_read_bio_PrivateKey(read_from(pem).get(), nullptr, no_passphrase, nullptr));
  }

  config::KeyDecoder key_decoder_;
  std::unordered_map<std::string, config::X509Ptr> intermediates_;  // by their DER
  // Each certificate is tried on this connection, to find at load time what a handshake would reject, such as
  // a key that is too short.
  Owned<SSL_CTX, SSL_CTX_free> trial_context_{SSL_CTX_new(TLS_server_method())};
  Owned<SSL, SSL_free> trial_{SSL_new(trial_context_.get())};
};

CertificateReader::CertificateReader() : state_(std::make_unique<State>()) {}
CertificateReader::~CertificateReader() = default;

Result<CertifiedKeyPtr> CertificateReader::read(const config::Certificate& files) {
  return state_->read(files);
}

Result<CertifiedKeyPtr> CertificateReader::read(std::string_view label, std::string_view pem) {
  const config::Attachment file{std::string(label), std::make_shared<const std::string>(pem)};
  return read({file, file});
}

const X509& leaf_of(const CertifiedKey& certified) { return *certified.leaf; }

bool have_same_key_type(const CertifiedKey& a, const CertifiedKey& b) {
  return EVP_PKEY_get_base_id(a.key.get()) == EVP_PKEY_get_base_id(b.key.get());
}

bool use_certificate(SSL& ssl, const CertifiedKey& certified) {
  return SSL_use_cert_and_key(&ssl, certified.leaf.get(), certified.key.get(), certified.chain.get(), 1) == 1;
}

Result<> use_certificate(SSL_CTX& context, const config::Certificate& files) {
  const auto parsed = CertificateReader().read(files);
  if (!parsed) return parsed.error();
  const CertifiedKey& own = **parsed;
  if (SSL_CTX_use_cert_and_key(&context, own.leaf.get(), own.key.get(), own.chain.get(), 1) != 1)
    return file_error(files.cert, "cannot be used");
  return {};
}

Error file_error(const config::Attachment& file, std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return {concat(file.path, ": ", what, reason != nullptr ? concat(": ", reason) : std::string())};
}

}  // namespace proxyd::tls
