# Joins the Lua files, in this order, into the script that the Redis store sends.
set(script_text "")
foreach(name layout shares schedule jobs commands leases maintenance main)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name}.lua part)
  string(APPEND script_text "${part}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${name}.lua)
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/script_text.cpp.in script_text.cpp @ONLY)
target_sources(proxyd_jobs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/script_text.cpp)
