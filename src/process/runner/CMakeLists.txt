proxyd_layer(runner USES handlers child)
