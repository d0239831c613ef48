proxyd_layer(config USES os http LINKS yaml-cpp PkgConfig::re2 OpenSSL::SSL)
