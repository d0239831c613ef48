proxyd_layer(request USES spool cache_store certificates)
