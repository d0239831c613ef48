#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/tls.h"
#include "core/base/pinned.h"
#include "core/base/result.h"

struct ssl_st;
struct ssl_ctx_st;

namespace proxyd::tls {

// A certificate with its chain and its private key.
struct CertifiedKey;

// An immutable set of parsed certificates, indexed by the host names that they cover.
class CertificateIndex : Pinned {
 public:
  // The certificates for one name, at most one per key type. OpenSSL picks one that the client supports.
  using KeySet = std::vector<std::shared_ptr<const CertifiedKey>>;

  // Skips optional certificates whose files are absent.
  static Result<std::shared_ptr<const CertificateIndex>> load(
      const std::vector<config::Certificate>& certificates);

  // `name` must be in lower case. The match is literal, so "*.example.com" finds a wildcard certificate.
  // Returns null if there is no match.
  const KeySet* find(const std::string& name) const;
  // Returns the certificates for the first name of the first certificate, or null if the index is empty.
  const KeySet* first() const { return first_; }

 private:
  void add(const std::shared_ptr<const CertifiedKey>& certified);

  std::unordered_map<std::string, KeySet> by_name_;
  const KeySet* first_ = nullptr;
};

// Installs the certificates on a connection.
bool use_certificates(ssl_st& ssl, const CertificateIndex::KeySet& keys);

// Parses a certificate with its key, and installs them for every connection of a context.
Result<> use_certificate(ssl_ctx_st& context, const config::Certificate& files);

// Builds the error "PATH: WHAT: OpenSSL's reason", and clears OpenSSL's error queue.
Error file_error(const config::Attachment& file, std::string_view what);

}  // namespace proxyd::tls
