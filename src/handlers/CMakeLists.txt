file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM modules REPLACE "/CMakeLists.txt$" "")
proxyd_layer(handlers USES ${modules})
