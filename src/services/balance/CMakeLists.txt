proxyd_layer(balance USES ipc config)
