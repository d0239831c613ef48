proxyd_layer(http USES base LINKS OpenSSL::Crypto)
