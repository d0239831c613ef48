proxyd_layer(spool USES telemetry limits)
