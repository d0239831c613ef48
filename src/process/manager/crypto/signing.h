#pragma once

#include <string>

#include "process/manager/crypto/private_key.h"
#include "services/certificates/time.h"

struct x509_st;

// Makes certificates, and requests for them. Each `name` is from config::parse_certificate_name().
namespace proxyd::manager {

struct Validity {
  certificates::Time from;
  certificates::Time until;
};

// Returns a certificate signing request, in DER.
std::string make_request(const std::string& name, const PrivateKey& key);

std::string pem_of(const x509_st& certificate);

// The next three return a certificate in PEM, followed by its key.

// The answer to a tls-alpn-01 challenge (RFC 8737).
std::string make_challenge_certificate(const std::string& name, std::string_view key_authorization,
                                       Validity validity);
// A root that can sign only local names, so that trusting it puts no other site at risk.
std::string make_local_root(Validity validity);
std::string make_local_certificate(const std::string& name, const x509_st& root, const PrivateKey& root_key,
                                   Validity validity);

}  // namespace proxyd::manager
