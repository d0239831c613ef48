proxyd_layer(base)
