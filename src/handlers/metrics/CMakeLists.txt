proxyd_layer(metrics USES backend control fleet)
