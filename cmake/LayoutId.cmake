# Writes OUTPUT, which defines master::layout_id() as a hash of TOOLCHAIN and of every source under SOURCES
# that could shape shared memory. OUTPUT keeps its time if the hash is the same, so nothing is compiled or
# linked again.
cmake_minimum_required(VERSION 3.25)

# Segment::view() and Window::view() are the only ways into shared memory. A folder that calls one
# counts whole.
file(GLOB_RECURSE sources RELATIVE ${SOURCES} ${SOURCES}/*.h ${SOURCES}/*.cpp)
set(folders "")
foreach(source IN LISTS sources)
  file(STRINGS ${SOURCES}/${source} calls REGEX "[^_a-z]view<" LIMIT_COUNT 1)
  if(calls)
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
  endif()
endforeach()
list(JOIN folders "|" folders)
set(pending ${sources})
list(FILTER pending INCLUDE REGEX "^(${folders})/")

# So does each header that those include, however indirectly, and the file that implements it.
set(reached "")
set(implementations "")
while(pending)
  list(POP_BACK pending source)
  if(source IN_LIST reached OR NOT EXISTS ${SOURCES}/${source})
    continue()
  endif()
  list(APPEND reached ${source})
  string(REGEX REPLACE "\\.h$" ".cpp" implementation ${source})
  if(EXISTS ${SOURCES}/${implementation})
    list(APPEND implementations ${implementation})
  endif()
  file(STRINGS ${SOURCES}/${source} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND pending ${includes})
endwhile()
list(APPEND reached ${implementations})
list(REMOVE_DUPLICATES reached)
list(SORT reached)

set(digests "${TOOLCHAIN}")
foreach(source IN LISTS reached)
  file(SHA256 ${SOURCES}/${source} digest)
  string(APPEND digests " ${source}=${digest}")
endforeach()
string(SHA256 id "${digests}")
string(SUBSTRING ${id} 0 15 id)
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "process/master/layout_id.h"

uint64_t proxyd::master::layout_id() { return 0x@id@; }
]])
