#include "handlers/metrics/certificate_expiry.h"

#include <algorithm>

#include "config/pem.h"

namespace proxyd::metrics {

CertificateExpiry CertificateExpiry::of(const config::Config& config) {
  CertificateExpiry expiry;
  std::vector<Entry>& entries = expiry.soonest;
  for (const config::Attachment* file : config.certificate_files()) {
    if (auto summary = config::summarise_certificate(*file))
      entries.push_back({file->path, summary->names.front(), summary->not_after});
  }
  std::ranges::stable_sort(entries, {}, &Entry::expiry);
  expiry.omitted = entries.size() - std::min(entries.size(), kMostCertificates);
  entries.resize(entries.size() - expiry.omitted);
  entries.shrink_to_fit();
  return expiry;
}

}  // namespace proxyd::metrics
