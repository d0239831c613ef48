#pragma once

#include <memory>
#include <string>

#include "services/certificates/entry.h"
#include "services/tls/certificate_reader.h"

namespace proxyd::manager {

using certificates::Period;
using certificates::Time;

// A certificate with its chain and its key, which a worker is known to accept.
struct Certificate : certificates::Issued {
  // Fails unless the certificate is for `name`. `file` is where it is stored, in the certificates' folder.
  static Result<std::shared_ptr<const Certificate>> parse(tls::CertificateReader& reader, std::string pem,
                                                          const std::string& name, std::string file);

  Period life() const { return summary.not_after - summary.not_before; }

  std::string issuer_key_id;  // empty if the certificate has none
  std::string renewal_id;     // its name in ARI; empty if it has no `issuer_key_id`
};

using CertificatePtr = std::shared_ptr<const Certificate>;

// The value that the certificates signed by this one have as their `issuer_key_id`.
std::string key_id_of(const x509_st& certificate);

}  // namespace proxyd::manager
