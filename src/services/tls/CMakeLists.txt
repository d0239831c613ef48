proxyd_layer(tls USES config io ipc LINKS OpenSSL::SSL)
