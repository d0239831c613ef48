#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "services/tls/certificate_reader.h"

namespace proxyd::tls {

// The certificates for one name, at most one per key type. OpenSSL picks one that the client supports.
using KeySet = std::vector<CertifiedKeyPtr>;

// An immutable set of parsed certificates, indexed by the host names and addresses that they cover.
class CertificateIndex : Pinned {
 public:
  // Skips optional certificates whose files are absent.
  static Result<std::shared_ptr<const CertificateIndex>> load(
      const std::vector<config::Certificate>& certificates);

  // `name` must be in lower case. The match is literal, so "*.example.com" finds a wildcard certificate.
  // Returns null if there is no match.
  const KeySet* find(const std::string& name) const;
  // Returns the certificates for the first name of the first certificate, or null if the index is empty.
  const KeySet* first() const { return first_; }

 private:
  void add(const CertifiedKeyPtr& certified);

  std::unordered_map<std::string, KeySet> by_name_;
  const KeySet* first_ = nullptr;
};

}  // namespace proxyd::tls
