proxyd_layer(dns USES telemetry LINKS PkgConfig::cares)
