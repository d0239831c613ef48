proxyd_layer(master USES balance net control LINKS PkgConfig::systemd)
