proxyd_layer(net USES telemetry limits LINKS PkgConfig::cares)
