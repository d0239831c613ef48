proxyd_layer(jobs USES backend LINKS OpenSSL::Crypto PkgConfig::sqlite PkgConfig::hiredis)
