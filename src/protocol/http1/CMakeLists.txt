proxyd_layer(http1 USES http)
