proxyd_layer(io USES os LINKS PkgConfig::uring Threads::Threads)
