proxyd_layer(backend USES net http1 balance tls)
