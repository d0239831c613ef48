find_package(GTest REQUIRED)

# Each folder here tests the layer of the same name, as one program: NAME_test.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources AND TARGET proxyd_${layer})
    add_executable(${layer}_test ${sources})
    target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_definitions(${layer}_test PRIVATE PROXYD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    # Optimising GoogleTest's macros costs more than it saves.
    target_compile_options(${layer}_test PRIVATE -O0)
    target_link_libraries(${layer}_test PRIVATE proxyd_${layer} GTest::gtest_main)
    proxyd_share_headers(${layer}_test gtest)
    add_test(NAME unit.${layer} COMMAND ${layer}_test --gtest_brief=1)
    set_tests_properties(unit.${layer} PROPERTIES TIMEOUT 300)
  endif()
endforeach()
