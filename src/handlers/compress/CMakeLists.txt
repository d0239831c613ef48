proxyd_layer(compress USES routing LINKS ZLIB::ZLIB PkgConfig::brotli PkgConfig::zstd)
