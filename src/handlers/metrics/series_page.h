#pragma once

#include "services/telemetry/exposition.h"
#include "services/telemetry/series.h"

namespace proxyd::metrics {

// Adds the requests, errors and times of each named route and each backend.
void add_series(telemetry::Exposition& page, const telemetry::ConfigSeries& series);

}  // namespace proxyd::metrics
