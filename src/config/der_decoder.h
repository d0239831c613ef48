#pragma once

#include <memory>
#include <string_view>

#include "core/base/pinned.h"

struct evp_pkey_st;
struct x509_st;

namespace proxyd::config {

struct OpensslDeleter {
  void operator()(x509_st* certificate) const;
  void operator()(evp_pkey_st* key) const;
};
using X509Ptr = std::unique_ptr<x509_st, OpensslDeleter>;
using PrivateKeyPtr = std::unique_ptr<evp_pkey_st, OpensslDeleter>;

// Returns null if the certificate is damaged, and leaves the reason in OpenSSL's queue of errors.
X509Ptr decode_certificate(std::string_view der);

// Decodes unencrypted private keys. Making OpenSSL's decoders costs far more than using them, so one of these
// should serve all the keys of a config.
class KeyDecoder : Pinned {
 public:
  KeyDecoder();
  ~KeyDecoder();

  // Returns null if the key is damaged, or of a kind that OpenSSL cannot read.
  PrivateKeyPtr decode(std::string_view der);

 private:
  class Decoder;
  std::unique_ptr<Decoder> rsa_or_ec_;
  std::unique_ptr<Decoder> any_;
};

}  // namespace proxyd::config
