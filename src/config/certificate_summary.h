#pragma once

#include <chrono>
#include <string>
#include <vector>

struct x509_st;

namespace proxyd::config {

// What a certificate says of itself.
struct CertificateSummary {
  static CertificateSummary of(const x509_st& certificate);

  std::vector<std::string> names;  // host_names_of(), and then its IP addresses; never empty
  std::string issuer;              // in printable ASCII
  std::string serial;              // in hexadecimal
  std::chrono::sys_seconds not_before;
  std::chrono::sys_seconds not_after;
};

// Returns the DNS alternative names in lower case, or else the common name, which may be empty.
std::vector<std::string> host_names_of(const x509_st& certificate);

}  // namespace proxyd::config
