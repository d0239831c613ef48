proxyd_layer(os USES base)
