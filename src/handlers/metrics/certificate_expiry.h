#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace proxyd::metrics {

// The most certificates that one metric lists, to keep a scrape short.
inline constexpr size_t kMostCertificates = 1000;

// When the listeners' certificate files expire. It lists only those that expire first.
struct CertificateExpiry {
  struct Entry {
    std::string file;
    std::string name;
    std::chrono::sys_seconds expiry;
  };

  // This decodes every certificate, so call it off the loop.
  static CertificateExpiry of(const config::Config& config);

  std::vector<Entry> soonest;
  size_t omitted = 0;
};

}  // namespace proxyd::metrics
