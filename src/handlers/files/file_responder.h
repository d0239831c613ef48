#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "handlers/files/file_finder.h"
#include "protocol/http/stream.h"

namespace proxyd::files {

// A request for a file. Its references and views are valid only until the responder is cancelled, so work on
// the disk pool must copy what it needs.
struct FileRequest {
  const std::shared_ptr<const Site>& site;
  const http::RequestHead& head;
  std::string_view path;  // relative to the roots; decoded, with a leading slash and no dot segment
  std::vector<std::string_view> tries;  // if the site has `try`, these stand in for `path`
  std::string_view client_path;         // decoded, for the title of a listing
  // The target before strip_prefix or rewrite, used to redirect a folder to its URL with a trailing slash. It
  // is empty if the route would not match that URL.
  std::string_view client_target;
  std::string& fault_detail;  // receives the paths tried and why they failed, for the error log
  std::vector<std::string_view> refused_indexes;  // index files to treat as missing
  ClientKey client = 0;
};

// The response is not spooled, so the stream's credit reflects how fast the client reads.
http::ResponderPtr make_file_responder(WorkerFiles& files, http::Stream& stream, const FileRequest& request);

}  // namespace proxyd::files
