proxyd_layer(child USES telemetry control)
