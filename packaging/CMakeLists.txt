# What `cmake --install` puts beside the programs.
find_program(PROXYD_BUILD_PYTHON python3 REQUIRED)

set(converter ${PROJECT_SOURCE_DIR}/tools/config_man_page.py)
set(reference ${PROJECT_SOURCE_DIR}/docs/configuration.md)
add_custom_command(OUTPUT proxyd.yaml.5 DEPENDS ${converter} ${reference} VERBATIM
                   COMMAND ${PROXYD_BUILD_PYTHON} ${converter} ${reference} proxyd.yaml.5)
add_custom_target(man_pages ALL DEPENDS proxyd.yaml.5)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/proxyd.yaml.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)

foreach(program proxyd proxyctl)
  install(FILES man/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES completion/${program}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          RENAME ${program})
  install(FILES completion/${program}.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
          RENAME _${program})
endforeach()

# The service names the programs by path, and --prefix may change that as late as the install.
install(FILES ${PROJECT_SOURCE_DIR}/systemd/proxyd.service ${PROJECT_SOURCE_DIR}/systemd/proxyd.socket
        DESTINATION lib/systemd/system)
install(CODE "set(bin \"${CMAKE_INSTALL_BINDIR}\")")
install(CODE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY "${prefix}")
  set(service "$ENV{DESTDIR}${prefix}/lib/systemd/system/proxyd.service")
  file(READ "${service}" text)
  string(REPLACE "=/usr/bin/" "=${bin}/" text "${text}")
  file(WRITE "${service}" "${text}")
]])

if(BUILD_TESTING)
  add_test(NAME installed COMMAND ${PROXYD_PYTHON} -m pytest -q -p no:cacheprovider
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/tools/installed)
  set_tests_properties(installed PROPERTIES TIMEOUT 600 ENVIRONMENT "PROXYD_BUILD=${PROJECT_BINARY_DIR}")
endif()
