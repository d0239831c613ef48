proxyd_layer(proxy USES http2 files compress backend routing)
set_property(SOURCE metrics_page.cpp PROPERTY COMPILE_DEFINITIONS PROXYD_VERSION="${PROJECT_VERSION}")
