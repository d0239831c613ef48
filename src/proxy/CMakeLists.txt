proxyd_layer(proxy USES backend routing)
