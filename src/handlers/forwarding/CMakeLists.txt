proxyd_layer(forwarding USES routing)
