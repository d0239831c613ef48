proxyd_layer(rewrite USES routing)
