proxyd_layer(request USES spool certificates)
