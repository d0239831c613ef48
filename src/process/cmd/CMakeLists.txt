# CLI11 is slow to compile, so it is kept to the one file that both programs share.
add_library(proxyd_cmd STATIC job_arguments.cpp options.cpp)
target_link_libraries(proxyd_cmd PUBLIC proxyd_control PRIVATE proxyd_frontend CLI11::CLI11)

add_executable(proxyd proxyd.cpp)
target_link_libraries(proxyd PRIVATE proxyd_cmd proxyd_manager proxyd_master proxyd_runner proxyd_worker)

file(GLOB top_sources CONFIGURE_DEPENDS top/*.cpp)
add_executable(proxyctl proxyctl.cpp explain_file.cpp ${top_sources})
target_link_libraries(proxyctl PRIVATE proxyd_cmd proxyd_frontend PkgConfig::ncurses Threads::Threads)
# The headers of ncurses define macros with everyday names, such as `lines`.
set_target_properties(proxyctl PROPERTIES UNITY_BUILD OFF)

set_target_properties(proxyd proxyctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS proxyd proxyctl)
