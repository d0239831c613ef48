proxyd_layer(backend USES routing dns http1 http2 cgi_protocols balance)
