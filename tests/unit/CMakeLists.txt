find_package(GTest REQUIRED)

# Each folder here tests the folder with the same path under src/, as one program: NAME_test.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(TRANSFORM all_sources REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME layer)
  file(GLOB sources ${folder}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${layer}_test PRIVATE PROXYD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising GoogleTest's macros costs more than it saves.
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE proxyd_${layer} GTest::gtest_main)
  add_test(NAME unit.${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(unit.${layer} PROPERTIES TIMEOUT 300)
endforeach()

target_link_libraries(manager_test PRIVATE OpenSSL::Crypto)

# These tests load whole configs, and the keys of a route come from the handlers.
foreach(layer IN ITEMS config request routing)
  target_link_libraries(${layer}_test PRIVATE proxyd_handlers)
endforeach()
