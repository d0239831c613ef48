proxyd_layer(headers USES routing)
