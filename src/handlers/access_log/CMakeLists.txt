proxyd_layer(access_log USES routing)
