proxyd_layer(access_control USES routing)
