proxyd_layer(jobs USES backend control LINKS OpenSSL::Crypto PkgConfig::sqlite PkgConfig::hiredis)
include(redis/Script.cmake)
