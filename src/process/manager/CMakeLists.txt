proxyd_layer(manager USES handlers child redis LINKS OpenSSL::SSL)

# The script that coordinates a fleet becomes a string in the program.
file(READ fleet/script.lua script_text)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fleet/script.lua)
configure_file(fleet/script_text.cpp.in script_text.cpp @ONLY)
target_sources(proxyd_manager PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/script_text.cpp)
