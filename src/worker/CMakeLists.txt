proxyd_layer(worker USES proxy child)
