proxyd_layer(telemetry USES config io ipc LINKS spdlog::spdlog)
