proxyd_layer(files USES routing)
