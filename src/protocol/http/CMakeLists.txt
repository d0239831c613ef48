proxyd_layer(http USES os LINKS OpenSSL::Crypto)
