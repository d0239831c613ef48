#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/pem.h"

namespace proxyd::metrics {

// When the listeners' certificates expire. To keep a scrape short, it lists only those that expire first.
struct CertificateExpiry {
  struct Entry {
    std::string file;
    config::CertificateSummary summary;
  };

  // This decodes every certificate, so call it off the loop.
  static CertificateExpiry of(const config::Config& config);

  std::vector<Entry> soonest;
  size_t omitted = 0;
};

}  // namespace proxyd::metrics
