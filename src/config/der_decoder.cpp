#include "config/der_decoder.h"

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/x509.h>

#include <utility>

#include "config/rsa_and_ec_library.h"
#include "core/base/owned.h"

namespace proxyd::config {
namespace {

X509Ptr decode_certificate_in(OSSL_LIB_CTX* library, std::string_view der) {
  X509* certificate = X509_new_ex(library, nullptr);
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  const bool is_whole = d2i_X509_AUX(&certificate, &bytes, static_cast<long>(der.size())) != nullptr;
  X509Ptr owned(certificate);  // some failures free it and set it to null, and others do not
  return is_whole ? std::move(owned) : nullptr;
}

}  // namespace

void OpensslDeleter::operator()(X509* certificate) const { X509_free(certificate); }
void OpensslDeleter::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }

X509Ptr decode_certificate(std::string_view der) {
  X509Ptr certificate = decode_certificate_in(rsa_and_ec_library(), der);
  if (certificate && X509_get0_pubkey(certificate.get()) != nullptr) return certificate;
  ERR_clear_error();
  return decode_certificate_in(nullptr, der);
}

class KeyDecoder::Decoder : Pinned {
 public:
  explicit Decoder(OSSL_LIB_CTX* library)
      : context_(OSSL_DECODER_CTX_new_for_pkey(&key_, "DER", nullptr, nullptr, EVP_PKEY_KEYPAIR, library,
                                               nullptr)) {}

  PrivateKeyPtr decode(std::string_view der) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
    size_t size = der.size();
    OSSL_DECODER_from_data(context_.get(), &bytes, &size);
    ERR_clear_error();
    return PrivateKeyPtr(std::exchange(key_, nullptr));
  }

 private:
  EVP_PKEY* key_ = nullptr;  // where the context puts each key
  Owned<OSSL_DECODER_CTX, OSSL_DECODER_CTX_free> context_;
};

KeyDecoder::KeyDecoder() : rsa_or_ec_(std::make_unique<Decoder>(rsa_and_ec_library())) {}

KeyDecoder::~KeyDecoder() = default;

PrivateKeyPtr KeyDecoder::decode(std::string_view der) {
  if (PrivateKeyPtr key = rsa_or_ec_->decode(der)) return key;
  if (!any_) any_ = std::make_unique<Decoder>(nullptr);
  return any_->decode(der);
}

}  // namespace proxyd::config
