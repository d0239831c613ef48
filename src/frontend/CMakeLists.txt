proxyd_layer(frontend USES handlers http2 LINKS nlohmann_json::nlohmann_json)
