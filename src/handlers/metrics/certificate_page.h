#pragma once

#include "handlers/metrics/certificate_expiry.h"
#include "services/certificates/table.h"
#include "services/telemetry/exposition.h"

namespace proxyd::metrics {

// Adds the metrics of the config's certificate files, and of the automatic certificates for `names`.
void add_certificates(telemetry::Exposition& page, const CertificateExpiry& files,
                      const std::vector<std::string>& names, const certificates::Table& table,
                      certificates::Time now);

}  // namespace proxyd::metrics
