proxyd_layer(http USES base)
