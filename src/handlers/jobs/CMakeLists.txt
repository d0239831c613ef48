proxyd_layer(jobs USES backend buffering forwarding headers control LINKS OpenSSL::Crypto PkgConfig::sqlite PkgConfig::hiredis)
include(redis/Script.cmake)
