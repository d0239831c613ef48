proxyd_layer(http2 USES http LINKS PkgConfig::nghttp2)
