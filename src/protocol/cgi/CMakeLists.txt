proxyd_layer(cgi_protocols USES http1)
