proxyd_layer(compress USES routing LINKS ZLIB::ZLIB PkgConfig::deflate PkgConfig::brotli PkgConfig::zstd)
