proxyd_layer(frontend USES handlers http2)
