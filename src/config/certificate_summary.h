#pragma once

#include <chrono>
#include <string>
#include <vector>

struct x509_st;

namespace proxyd::config {

// What a certificate says of itself.
struct CertificateSummary {
  static CertificateSummary of(const x509_st& certificate);

  // The DNS alternative names in lower case, or else the common name, which may be empty. Any IP addresses
  // follow.
  std::vector<std::string> names;
  std::string issuer;  // in printable ASCII
  std::string serial;  // in hexadecimal
  std::chrono::sys_seconds not_before;
  std::chrono::sys_seconds not_after;
};

}  // namespace proxyd::config
