#pragma once

#include <memory>
#include <string>

#include "config/attachment.h"
#include "config/certificate_summary.h"
#include "core/base/result.h"

namespace proxyd::config {

// Checks PEM files as OpenSSL will when a worker loads them. It decodes each issuer once, since thousands
// of certificates may share a few chains. Error messages never contain a file's bytes.
class PemInspector {
 public:
  PemInspector();
  ~PemInspector();

  // Checks a certificate followed by its chain, and describes the first certificate.
  Result<CertificateSummary> inspect_chain(const Attachment& file);
  // Checks a private key. It is compared with `chain` only if `chain` has just passed inspect_chain().
  Result<> inspect_key(const Attachment& file, const Attachment& chain);
  Result<> inspect_authorities(const Attachment& file);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Describes the first certificate in a PEM file.
Result<CertificateSummary> summarise_certificate(const Attachment& file);

}  // namespace proxyd::config
