# Makes the current folder one static library, proxyd_NAME.
# USES names other layers. LINKS names third-party targets, which only the layer's .cpp files may include.
function(proxyd_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM arg_USES PREPEND proxyd_)
  add_library(proxyd_${name} STATIC ${sources})
  target_include_directories(proxyd_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(proxyd_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  proxyd_share_headers(proxyd_${name} standard)
endfunction()
