set(PROXYD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_FLAGS_RELEASE "-O2 -fPIE -fno-plt -fstack-protector-strong -fstack-clash-protection")
string(APPEND CMAKE_CXX_FLAGS_RELEASE " -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_EXE_LINKER_FLAGS_RELEASE "-pie -Wl,-z,relro,-z,now,-z,noexecstack")

# A request passes through a dozen layers, in calls that are small enough to gain from inlining.
option(PROXYD_LTO "Optimise a release build across files, where the toolchain can" ON)
if(PROXYD_LTO AND CMAKE_BUILD_TYPE STREQUAL Release)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    -Wimplicit-fallthrough -Werror)
# GCC treats the files of a unity build as headers, and so gives this warning falsely.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage)
endif()

if(PROXYD_SANITIZE)
  add_compile_options(-fsanitize=${PROXYD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # The vptr check opens a pipe, so it reports false errors in the tests that use up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
  # GCC gives false warnings for instrumented code. The plain build gives the real ones.
  add_compile_options(-w)
  # These assertions catch an overrun of a view that stays within its allocation, which sanitizers miss.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PROXYD_SANITIZE})
  # The runtimes are linked statically, since GCC's shared UBSan ignores log_path when combined with ASan, and
  # shared ASan refuses to load after a preloaded library.
  add_link_options("$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan;-static-libtsan>")
  # PIE is off, since relocating the sanitizers' tables would take longer than the rest of a process's start.
  add_link_options("$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>")
endif()

if(PROXYD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
