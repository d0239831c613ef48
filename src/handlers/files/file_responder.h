#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "handlers/files/settings.h"
#include "protocol/http/stream.h"
#include "services/spool/spool_store.h"
#include "services/telemetry/log.h"

namespace proxyd::files {

// What it refers to lasts until the responder is cancelled, and no longer: work on the disk pool must copy
// what it needs.
struct FileRequest {
  const Files& settings;
  const http::RequestHead& head;
  std::string_view path;  // under the roots: decoded, starting with a slash, with no dot segment
  // Before any strip_prefix or rewrite, for the redirect to a folder's slash. Empty if the route would not
  // match that.
  std::string_view client_target;
  bool has_backend = false;   // which answers in place of a missing file
  std::string& fault_detail;  // set before a fault, for the error log: the paths tried, and why they failed
  telemetry::Throttle& link_warnings;
  std::vector<std::string_view> refused_indexes;  // which count as missing
  ClientKey client = 0;
};

// `store` lends the loop, the disk pool, the memory budget and free_descriptors. The stream does not spool,
// so its credit is the client's own.
http::ResponderPtr make_file_responder(spool::SpoolStore& store, http::Stream& stream,
                                       const FileRequest& request);

}  // namespace proxyd::files
