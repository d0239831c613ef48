# Makes the current folder one static library, proxyd_NAME. A subfolder with a CMakeLists.txt is its own
# library. USES names other layers. LINKS names third-party targets, whose headers only the layer's .cpp files
# may include.
function(proxyd_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  file(GLOB inner_layers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(inner IN LISTS inner_layers)
    cmake_path(GET inner PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  list(TRANSFORM arg_USES PREPEND proxyd_)
  add_library(proxyd_${name} STATIC ${sources})
  target_include_directories(proxyd_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(proxyd_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
endfunction()
