# stand_ins.cpp defines every symbol of the object files of the thread pool, the random source and open_path(),
# so the linker leaves those files out.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulation ${sources})
target_include_directories(simulation PRIVATE ${PROJECT_SOURCE_DIR}/tests)
# A fortified C library defines pread() in its header, and stand_ins.cpp defines it too.
target_compile_options(simulation PRIVATE -U_FORTIFY_SOURCE)
pkg_check_modules(brotli_decoder REQUIRED IMPORTED_TARGET libbrotlidec)
target_link_libraries(simulation PRIVATE proxyd_frontend PkgConfig::nghttp2 PkgConfig::brotli_decoder
                                         PkgConfig::zstd ZLIB::ZLIB)

if(PROXYD_SANITIZE)
  set(seeds 1000)
  set(cache_seeds 100)
  set(sizing_seeds 3)
else()
  set(seeds 2700)
  set(cache_seeds 150)
  set(sizing_seeds 24)
endif()
add_test(NAME simulation COMMAND simulation --seeds ${seeds})
add_test(NAME simulation.cache COMMAND simulation cache --seeds ${cache_seeds})
add_test(NAME simulation.sizing COMMAND simulation sizing --seeds ${sizing_seeds})
set_tests_properties(simulation simulation.cache simulation.sizing PROPERTIES TIMEOUT 600)
