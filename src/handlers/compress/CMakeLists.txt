proxyd_layer(compress USES config io LINKS ZLIB::ZLIB PkgConfig::brotli PkgConfig::zstd)
