proxyd_layer(cors USES routing)
