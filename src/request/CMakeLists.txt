proxyd_layer(request USES spool tls)
