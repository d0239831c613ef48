#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "config/attachment.h"
#include "core/base/result.h"

namespace proxyd::config {

// Checks PEM files as OpenSSL will when a worker loads them. It decodes each issuer once, since thousands
// of certificates may share a few chains. Error messages never contain a file's bytes.
class PemInspector {
 public:
  struct Validity {
    std::chrono::sys_seconds from;
    std::chrono::sys_seconds until;
  };

  PemInspector();
  ~PemInspector();

  // Checks a certificate followed by its chain, and returns the dates of the first certificate.
  Result<Validity> inspect_chain(const Attachment& file);
  // Checks a private key. It is compared with `chain` only if `chain` has just passed inspect_chain().
  Result<> inspect_key(const Attachment& file, const Attachment& chain);
  Result<> inspect_authorities(const Attachment& file);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct CertificateSummary {
  std::string name;  // its first DNS name, or else its common name; may be empty
  std::chrono::sys_seconds expiry;
};

// Describes the first certificate in a PEM file.
Result<CertificateSummary> summarise_certificate(const Attachment& file);

}  // namespace proxyd::config
