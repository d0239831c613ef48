# Reading the standard library is most of the cost of an unoptimised file. Release builds and clang-tidy do
# without this, so a missing include is still found.
option(PROXYD_PRECOMPILE "Compile the headers of the standard library and GoogleTest only once" OFF)

# Has `target` start from one of the sets below: standard or gtest.
function(proxyd_use_precompiled target set)
  if(PROXYD_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM precompiled_${set})
  endif()
endfunction()

if(NOT PROXYD_PRECOMPILE)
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
