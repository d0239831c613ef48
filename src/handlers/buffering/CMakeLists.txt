proxyd_layer(buffering USES routing)
