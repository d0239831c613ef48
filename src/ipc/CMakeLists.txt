proxyd_layer(ipc USES os LINKS Threads::Threads)
