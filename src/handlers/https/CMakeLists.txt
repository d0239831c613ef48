proxyd_layer(https USES routing)
