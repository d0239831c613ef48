#pragma once

#include <map>

#include "config/attachment.h"
#include "request/request.h"

namespace proxyd::local {

// A route's `error_pages`.
struct ErrorPages {
  std::map<uint16_t, config::Attachment> by_status;
};

// Responds with `head` and `body`. If `pages` has a page for the status, that page replaces the body. The
// head must have a Content-Type, which is then changed to suit the page.
http::ResponderPtr respond_with_page(request::Request& request, http::Stream& stream, const ErrorPages& pages,
                                     http::ResponseHead& head, std::string_view body);
// Sends the usual error response for the fault, but does not count or log the fault.
http::ResponderPtr respond_with_fault(request::Request& request, http::Stream& stream,
                                      const ErrorPages& pages, const http::Fault& fault);

}  // namespace proxyd::local
