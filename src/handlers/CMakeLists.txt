proxyd_layer(handlers USES access_control access_log compress files jobs local metrics rate_limit rewrite)
