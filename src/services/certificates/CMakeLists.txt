proxyd_layer(certificates USES tls control telemetry)
