proxyd_layer(runner USES jobs child)
