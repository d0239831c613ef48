#include "handlers/metrics/certificate_expiry.h"

#include <algorithm>
#include <map>

namespace proxyd::metrics {
namespace {

constexpr size_t kMostCertificates = 1000;

// By path, since listeners may share a file.
std::map<std::string_view, const config::Attachment*> served_certificates(const config::Config& config) {
  std::map<std::string_view, const config::Attachment*> files;
  const auto add = [&files](const std::vector<config::Certificate>& certificates) {
    for (const config::Certificate& certificate : certificates) {
      if (certificate.is_present()) files.emplace(certificate.cert.path, &certificate.cert);
    }
  };
  bool has_tls = false;
  for (const config::Listener& listener : config.listeners) {
    if (!listener.tls) continue;
    has_tls = true;
    add(listener.tls->certificates);
  }
  if (has_tls) add(config.certificates);
  return files;
}

}  // namespace

CertificateExpiry CertificateExpiry::of(const config::Config& config) {
  CertificateExpiry expiry;
  std::vector<Entry>& entries = expiry.soonest;
  for (const auto& [path, file] : served_certificates(config)) {
    if (auto summary = config::summarise_certificate(*file))
      entries.push_back({file->path, std::move(*summary)});
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.summary.expiry; });
  expiry.omitted = entries.size() - std::min(entries.size(), kMostCertificates);
  entries.resize(entries.size() - expiry.omitted);
  entries.shrink_to_fit();
  return expiry;
}

}  // namespace proxyd::metrics
