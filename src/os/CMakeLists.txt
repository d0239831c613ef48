proxyd_layer(os USES base LINKS OpenSSL::Crypto)
