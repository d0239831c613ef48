proxyd_layer(frontend USES http2 files compress backend jobs routing)
