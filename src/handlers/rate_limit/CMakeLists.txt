proxyd_layer(rate_limit USES routing fleet)
