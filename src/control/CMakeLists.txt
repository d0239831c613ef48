proxyd_layer(control USES config io LINKS nlohmann_json::nlohmann_json)
