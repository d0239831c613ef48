#pragma once

#include "core/base/units.h"
#include "protocol/http/message.h"

// Options of a route that act on the response at a place where its handler has no filter.
namespace proxyd::request {

class Request;

// A route's `bandwidth`. The exchange applies it after the spool, so that a backend is not slowed with the
// client.
struct Bandwidth {
  ByteSize rate;  // a second; zero for no limit
  ByteSize after;
};

// Changes the head of a final response.
class HeadEditor {
 public:
  virtual void edit(const Request& request, http::ResponseHead& head) const = 0;

 protected:
  ~HeadEditor() = default;
};

}  // namespace proxyd::request
