proxyd_layer(master USES handlers LINKS PkgConfig::systemd)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.h ${PROJECT_SOURCE_DIR}/src/*.cpp)
set(script ${PROJECT_SOURCE_DIR}/cmake/LayoutId.cmake)
set(layout_id ${CMAKE_CURRENT_BINARY_DIR}/layout_id.cpp)
set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
set(toolchain "${compiler} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SIZEOF_VOID_P}")
add_custom_command(OUTPUT ${layout_id} DEPENDS ${script} ${all_sources} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${layout_id}
                           -DTOOLCHAIN=${toolchain} -P ${script})
target_sources(proxyd_master PRIVATE ${layout_id})
# layout_id.cpp is a separate object, so that it is cheap to recompile and tests can replace it at link time.
set_property(SOURCE ${layout_id} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
