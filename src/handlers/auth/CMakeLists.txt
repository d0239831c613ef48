proxyd_layer(auth USES backend forwarding LINKS PkgConfig::crypt PkgConfig::aprutil OpenSSL::Crypto)
