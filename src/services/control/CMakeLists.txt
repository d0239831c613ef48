proxyd_layer(control USES config io ipc LINKS nlohmann_json::nlohmann_json)
