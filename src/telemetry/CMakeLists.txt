proxyd_layer(telemetry USES config io LINKS spdlog::spdlog)
