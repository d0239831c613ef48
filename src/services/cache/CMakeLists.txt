proxyd_layer(cache_store USES telemetry limits LINKS PkgConfig::deflate)
