proxyd_layer(fleet USES cache_store redis)
