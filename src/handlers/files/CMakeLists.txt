proxyd_layer(files USES spool)
