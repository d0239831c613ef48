#include "handlers/metrics/certificate_page.h"

#include <algorithm>

namespace proxyd::metrics {
namespace {

using certificates::Entry;

void add_expiries(telemetry::Exposition& page, const CertificateExpiry& files,
                  const std::vector<const Entry*>& automatic) {
  // The file of an automatic certificate is left out, so that a series lasts through a change of authority.
  std::vector<std::tuple<std::chrono::sys_seconds, std::string_view, std::string_view>> expiries;
  expiries.reserve(files.soonest.size() + automatic.size());
  for (const auto& [file, name, expiry] : files.soonest) expiries.emplace_back(expiry, name, file);
  for (const Entry* entry : automatic) {
    if (entry->issued) expiries.emplace_back(entry->issued->summary.not_after, entry->name, "");
  }
  if (expiries.empty()) return;
  const std::span shown = std::span(expiries).first(std::min(expiries.size(), kMostCertificates));
  std::ranges::partial_sort(expiries, expiries.begin() + std::ssize(shown));
  page.gauge("certificate_expiry_timestamp_seconds", "When a listener's certificate expires, in Unix time.");
  for (const auto& [expiry, name, file] : shown)
    page.add(std::max<int64_t>(expiry.time_since_epoch().count(), 0), {{"name", name}, {"file", file}});
  page.gauge("certificates_omitted", "Certificates that expire later than all those on this page.")
      .add(files.omitted + expiries.size() - shown.size());
}

void add_states(telemetry::Exposition& page, const std::vector<const Entry*>& automatic,
                certificates::Time now) {
  std::array<uint64_t, certificates::kStateNames.size()> counts{};
  for (const Entry* entry : automatic) ++counts[static_cast<size_t>(entry->state(now))];
  page.gauge("automatic_certificates", "Names that get automatic certificates, by state.");
  for (size_t state = 0; state < counts.size(); ++state)
    page.add(counts[state], {{"state", certificates::kStateNames[state]}});
  page.gauge("certificate_failures", "Failed attempts in a row to get a name's certificate.");
  size_t shown = 0;
  for (const Entry* entry : automatic) {
    if (entry->problem && shown++ < kMostCertificates)
      page.add(entry->failures, {{"name", entry->name}, {"error", entry->problem->type}});
  }
}

}  // namespace

void add_certificates(telemetry::Exposition& page, const CertificateExpiry& files,
                      const std::vector<std::string>& names, const certificates::Table& table,
                      certificates::Time now) {
  std::vector<const Entry*> automatic;
  automatic.reserve(names.size());
  for (const std::string& name : names) automatic.push_back(&table.find(name));
  add_expiries(page, files, automatic);
  if (!names.empty()) add_states(page, automatic, now);
}

}  // namespace proxyd::metrics
