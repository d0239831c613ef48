#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "handlers/files/settings.h"
#include "protocol/http/stream.h"
#include "services/spool/spool_store.h"
#include "services/telemetry/log.h"

namespace proxyd::files {

// A request for a file. Its references and views are valid only until the responder is cancelled, so work on
// the disk pool must copy what it needs.
struct FileRequest {
  const Files& settings;
  const http::RequestHead& head;
  std::string_view path;  // relative to the roots; decoded, with a leading slash and no dot segment
  // The target before strip_prefix or rewrite, used to redirect a folder to its URL with a trailing slash. It
  // is empty if the route would not match that URL.
  std::string_view client_target;
  bool has_backend = false;   // a backend answers if the file is missing
  std::string& fault_detail;  // receives the paths tried and why they failed, for the error log
  telemetry::Throttle& link_warnings;
  std::vector<std::string_view> refused_indexes;  // index files to treat as missing
  ClientKey client = 0;
};

// `store` provides the loop, the disk pool, the memory budget and free_descriptors(). The response is not
// spooled, so the stream's credit reflects how fast the client reads.
http::ResponderPtr make_file_responder(spool::SpoolStore& store, http::Stream& stream,
                                       const FileRequest& request);

}  // namespace proxyd::files
