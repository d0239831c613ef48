add_subdirectory(shims)
add_subdirectory(unit)
add_subdirectory(simulation)

# Debian's pytest belongs to the system's Python, which need not be the first on PATH.
set(PROXYD_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with the modules in test_packages of ./dev")

# These tests mostly wait, so they run in more processes than a small machine has cores.
add_test(NAME e2e COMMAND ${PROXYD_PYTHON} -m pytest -q -n 6 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
set_tests_properties(e2e PROPERTIES
  TIMEOUT 3600
  ENVIRONMENT "PROXYD_BIN=${PROJECT_BINARY_DIR}/bin;PROXYD_SANITIZE=${PROXYD_SANITIZE}")

add_test(NAME tools COMMAND ${PROXYD_PYTHON} -m pytest -q -p no:cacheprovider
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tools)
set_tests_properties(tools PROPERTIES
  TIMEOUT 300
  ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tools")
