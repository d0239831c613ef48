proxyd_layer(proxy USES http2 files compress backend jobs routing)
