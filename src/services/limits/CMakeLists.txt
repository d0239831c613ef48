proxyd_layer(limits USES ipc config)
