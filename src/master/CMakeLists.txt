proxyd_layer(master USES net control)
