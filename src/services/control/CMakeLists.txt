proxyd_layer(control USES config io ipc)
# json.h includes nlohmann's forward declarations.
target_link_libraries(proxyd_control PUBLIC nlohmann_json::nlohmann_json)
