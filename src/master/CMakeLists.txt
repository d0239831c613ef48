proxyd_layer(master USES balance net control LINKS PkgConfig::systemd)
target_compile_definitions(proxyd_master PRIVATE PROXYD_VERSION="${PROJECT_VERSION}")
