proxyd_layer(backend USES routing dns http1 balance)
