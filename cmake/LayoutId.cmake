# Writes OUTPUT, which defines master::layout_id() as a hash of TOOLCHAIN and of every source under SOURCES
# that could affect the layout of shared memory. OUTPUT keeps its timestamp if the hash is unchanged, so
# nothing is rebuilt.
cmake_minimum_required(VERSION 3.25)

# Segment::view() and Window::view() are the only ways into shared memory. If any file in a folder calls
# either, every file in that folder is hashed.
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

# Also hash each header that those files include, directly or not, and the header's .cpp file.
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
