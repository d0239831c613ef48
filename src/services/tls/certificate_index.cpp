#include "services/tls/certificate_index.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <optional>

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

bool use(SSL& ssl, const CertifiedKey& certified) {
  return SSL_use_cert_and_key(&ssl, certified.leaf.get(), certified.key.get(), certified.chain.get(), 1) == 1;
}

std::string name_from(const ASN1_STRING* text) {
  return lowercase({reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                    static_cast<size_t>(ASN1_STRING_length(text))});
}

// Returns the DNS alternative names, or else the common name, which may be empty.
std::vector<std::string> names_of(const X509& certificate) {
  std::vector<std::string> names;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> alternatives(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(alternatives.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(alternatives.get(), index);
    if (name->type == GEN_DNS) names.push_back(name_from(name->d.dNSName));
  }
  if (!names.empty()) return names;
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  return {index < 0 ? std::string()
                    : name_from(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)))};
}

// Parses certificates and keys. An intermediate is parsed once, however many chains contain it.
class CertificateReader : Pinned {
 public:
  Result<std::shared_ptr<const CertifiedKey>> read(const config::Certificate& files) {
    auto certified = std::make_shared<CertifiedKey>();
    if (!read_chain(files.cert.bytes(), *certified))
      return file_error(files.cert, "cannot read a PEM certificate");
    certified->key = read_key(files.key.bytes());
    if (!certified->key) return file_error(files.key, "cannot read an unencrypted PEM key");
    if (!trial_ || !use(*trial_, *certified))
      return file_error(files.cert, concat("cannot be used with the key in ", files.key.path));
    return std::shared_ptr<const CertifiedKey>(std::move(certified));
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

}  // namespace

Result<std::shared_ptr<const CertificateIndex>> CertificateIndex::load(
    const std::vector<config::Certificate>& certificates) {
  auto index = std::make_shared<CertificateIndex>();
  CertificateReader reader;
  for (const config::Certificate& files : certificates) {
    if (!files.is_present()) continue;
    const auto certified = reader.read(files);
    if (!certified) return certified.error();
    index->add(*certified);
  }
  return std::shared_ptr<const CertificateIndex>(std::move(index));
}

void CertificateIndex::add(const std::shared_ptr<const CertifiedKey>& certified) {
  const auto has_same_key_type = [&](const std::shared_ptr<const CertifiedKey>& other) {
    return EVP_PKEY_get_base_id(other->key.get()) == EVP_PKEY_get_base_id(certified->key.get());
  };
  for (const std::string& name : names_of(*certified->leaf)) {
    KeySet& keys = by_name_[name];
    if (std::ranges::none_of(keys, has_same_key_type)) keys.push_back(certified);
    if (first_ == nullptr) first_ = &keys;
  }
}

const CertificateIndex::KeySet* CertificateIndex::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &found->second : nullptr;
}

bool use_certificates(SSL& ssl, const CertificateIndex::KeySet& keys) {
  return std::ranges::all_of(keys, [&](const auto& certified) { return use(ssl, *certified); });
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
