proxyd_layer(proxy USES backend routing)
set_property(SOURCE metrics_page.cpp PROPERTY COMPILE_DEFINITIONS PROXYD_VERSION="${PROJECT_VERSION}")
