# With PROXYD_FUZZ, each target is a libFuzzer program. Otherwise it is a test that replays its seeds.
add_library(fuzz_support OBJECT support/entry.cpp support/messages.cpp)
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC proxyd_http1)
if(NOT PROXYD_FUZZ)
  target_sources(fuzz_support PRIVATE replay/main.cpp)
endif()

# PARTS names files of src/ whose layer, if it were linked, would have most of the daemon built for fuzzing.
function(proxyd_fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS;PARTS")
  list(TRANSFORM arg_USES PREPEND proxyd_)
  list(TRANSFORM arg_PARTS PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(fuzz_${name} ${name}.cpp ${arg_PARTS})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${arg_USES} ${arg_LINKS})
  if(PROXYD_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
endfunction()

proxyd_fuzz_target(chunks)
proxyd_fuzz_target(config USES config)
proxyd_fuzz_target(control USES config LINKS nlohmann_json::nlohmann_json
                   PARTS services/control/commands.cpp services/control/frame.cpp services/control/job_command.cpp services/control/json.cpp
                         services/control/status_text.cpp services/control/table.cpp services/control/worker_protocol.cpp)
proxyd_fuzz_target(fields USES os PARTS handlers/forwarding/forwarding_fields.cpp)
proxyd_fuzz_target(handover USES os LINKS nlohmann_json::nlohmann_json PARTS services/control/handover.cpp services/control/json.cpp)
proxyd_fuzz_target(hosts USES os PARTS services/dns/hosts_file.cpp)
proxyd_fuzz_target(http2 USES http2 LINKS PkgConfig::nghttp2)
proxyd_fuzz_target(jobs USES os LINKS OpenSSL::Crypto
                   PARTS handlers/jobs/content.cpp handlers/jobs/job.cpp handlers/jobs/rpc/messages.cpp handlers/jobs/record.cpp)
proxyd_fuzz_target(path USES routing
                   PARTS handlers/files/links.cpp handlers/files/media_types.cpp handlers/files/names.cpp handlers/files/root.cpp handlers/files/search.cpp)
proxyd_fuzz_target(proxy_header USES os PARTS frontend/proxy_header.cpp)
proxyd_fuzz_target(redactor PARTS services/telemetry/redactor.cpp)
proxyd_fuzz_target(request)
proxyd_fuzz_target(resolv_conf USES os PARTS services/dns/resolv_conf.cpp)
proxyd_fuzz_target(response USES http2 LINKS PkgConfig::nghttp2)
