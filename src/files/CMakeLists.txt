proxyd_layer(files USES net)
