proxyd_layer(manager USES handlers child LINKS OpenSSL::SSL)
