proxyd_layer(routing USES request)
