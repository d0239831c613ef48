proxyd_layer(net USES tls telemetry limits LINKS PkgConfig::cares)
