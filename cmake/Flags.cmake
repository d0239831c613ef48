set(PROXYD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    -Wimplicit-fallthrough -Werror)

if(PROXYD_SANITIZE)
  add_compile_options(-fsanitize=${PROXYD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # This check opens a pipe, so it reports false errors in the tests that use up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${PROXYD_SANITIZE})
endif()

if(PROXYD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
