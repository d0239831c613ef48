proxyd_layer(cache USES backend compress)
