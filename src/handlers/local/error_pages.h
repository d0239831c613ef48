#pragma once

#include <map>

#include "config/attachment.h"
#include "request/request.h"

namespace proxyd::local {

// A route's `error_pages`.
struct ErrorPages {
  std::map<uint16_t, config::Attachment> by_status;
};

// Answers with the head and `body`, or with the operator's page in place of that body if there is one for the
// status. The head must have a Content-Type, which is changed to suit the page.
http::ResponderPtr respond_with_page(request::Request& request, http::Stream& stream, const ErrorPages& pages,
                                     http::ResponseHead& head, std::string_view body);
// Answers as proxyd does for this fault, but neither counts nor logs it.
http::ResponderPtr respond_with_fault(request::Request& request, http::Stream& stream,
                                      const ErrorPages& pages, const http::Fault& fault);

}  // namespace proxyd::local
