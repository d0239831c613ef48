proxyd_layer(grpc USES routing)
