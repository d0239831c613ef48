proxyd_layer(master USES balance net control)
target_compile_definitions(proxyd_master PRIVATE PROXYD_VERSION="${PROJECT_VERSION}")
