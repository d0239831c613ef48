proxyd_layer(routing USES config)
