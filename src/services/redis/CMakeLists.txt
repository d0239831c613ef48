proxyd_layer(redis USES config tls LINKS OpenSSL::SSL PkgConfig::hiredis)
