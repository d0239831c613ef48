proxyd_layer(cgi USES backend files)
