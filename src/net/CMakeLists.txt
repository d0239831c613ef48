proxyd_layer(net USES telemetry limits)
