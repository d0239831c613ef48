# The end-to-end tests preload these into the daemon, and find them beside the programs.
foreach(shim IN ITEMS counted_heap faulty_disk late_loop shifted_clock)
  add_library(${shim} MODULE ${shim}.cpp)
  set_target_properties(${shim} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_compile_options(${shim} PRIVATE -fno-sanitize=all)
  target_link_options(${shim} PRIVATE -fno-sanitize=all)
endforeach()
target_link_libraries(late_loop PRIVATE PkgConfig::uring)

add_executable(defects defects.cpp)
set_target_properties(defects PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(proxyd_other_layout other_layout.cpp ${PROJECT_SOURCE_DIR}/src/process/cmd/proxyd.cpp)
target_link_libraries(proxyd_other_layout PRIVATE $<TARGET_PROPERTY:proxyd,LINK_LIBRARIES>)
set_target_properties(proxyd_other_layout PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
