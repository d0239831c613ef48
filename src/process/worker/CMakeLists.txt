proxyd_layer(worker USES frontend child)
