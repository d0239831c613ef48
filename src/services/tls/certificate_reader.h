#pragma once

#include <memory>
#include <string_view>

#include "config/tls.h"
#include "core/base/pinned.h"
#include "core/base/result.h"

struct ssl_st;
struct ssl_ctx_st;
struct x509_st;

namespace proxyd::tls {

// A certificate with its chain and its private key.
struct CertifiedKey;
using CertifiedKeyPtr = std::shared_ptr<const CertifiedKey>;

// Parses certificates and keys, and refuses what a handshake would reject. An intermediate is parsed once,
// however many chains contain it. Making a reader costs more than reading one certificate.
class CertificateReader : Pinned {
 public:
  CertificateReader();
  ~CertificateReader();

  Result<CertifiedKeyPtr> read(const config::Certificate& files);
  // `pem` has both the chain and the key. An error's message starts with `label`.
  Result<CertifiedKeyPtr> read(std::string_view label, std::string_view pem);

 private:
  class State;
  std::unique_ptr<State> state_;
};

const x509_st& leaf_of(const CertifiedKey& certified);
bool have_same_key_type(const CertifiedKey& a, const CertifiedKey& b);
// Installs the certificate on a connection.
bool use_certificate(ssl_st& ssl, const CertifiedKey& certified);
// Parses a certificate with its key, and installs them for every connection of a context.
Result<> use_certificate(ssl_ctx_st& context, const config::Certificate& files);

// Builds the error "PATH: WHAT: OpenSSL's reason", and clears OpenSSL's error queue.
Error file_error(const config::Attachment& file, std::string_view what);

}  // namespace proxyd::tls
