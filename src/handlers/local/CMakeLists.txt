proxyd_layer(local USES routing)
