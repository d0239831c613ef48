proxyd_layer(reroute USES routing)
