proxyd_layer(backend USES dns telemetry limits http1 balance tls)
