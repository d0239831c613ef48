proxyd_layer(worker USES proxy control)
