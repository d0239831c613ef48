proxyd_layer(jobs USES backend buffering forwarding headers control redis LINKS OpenSSL::Crypto PkgConfig::sqlite)
include(redis/Script.cmake)
