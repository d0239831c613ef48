proxyd_layer(bandwidth USES routing)
