proxyd_layer(redis USES config LINKS PkgConfig::hiredis)
