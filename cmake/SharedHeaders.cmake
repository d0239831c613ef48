# Reading the standard library is most of the cost of compiling a file, so the files of a target share that
# work. The tests' two builds cover both ways, so a release or a fuzzer compiles wherever they do.

# `set` names the precompiled headers: standard or gtest.
function(proxyd_share_headers target set)
  if(PROXYD_SANITIZE)
    # A sanitizer describes each inline function again in every file, and each process reads all of that as it
    # starts and ends. A unity build has one copy for each target.
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  else()
    target_precompile_headers(${target} REUSE_FROM precompiled_${set})
  endif()
endfunction()

if(PROXYD_SANITIZE)
  return()
endif()

# Some libraries ask for these, and a precompiled header serves only files with the same flags.
add_compile_options(-pthread -D_FILE_OFFSET_BITS=64)

set(standard_headers <algorithm> <array> <atomic> <chrono> <deque> <functional> <map> <memory> <mutex>
    <optional> <span> <string> <string_view> <unordered_map> <variant> <vector>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

add_library(precompiled_standard OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_precompile_headers(precompiled_standard PRIVATE ${standard_headers})

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
  add_library(precompiled_gtest OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_compile_options(precompiled_gtest PRIVATE -O0)
  target_link_libraries(precompiled_gtest PRIVATE GTest::gtest)
  target_precompile_headers(precompiled_gtest PRIVATE ${standard_headers} <gtest/gtest.h>)
endif()
