#pragma once

#include <string>
#include <utility>
#include <vector>

#include "request/request.h"

namespace proxyd::request {

// What a request's handlers say of themselves, when `proxyctl explain` runs them. See Handler::explain().
class Explanation {
 public:
  // A limit or an option that applies, such as {"rate", "5 in 1s, with a burst of 5"}. `key` is the config's.
  virtual void note(std::string_view key, std::string text) = 0;
  // The router has chosen Request::route.
  virtual void on_routed(const Request& request) = 0;
  // The request would now leave proxyd, as Request::upstream_head. `action` is the config's key, and
  // `destination` names the backend or the queue. Returns a responder that does nothing.
  virtual http::ResponderPtr stop_before_sending(Request& request, http::Stream& stream,
                                                 std::string_view action, std::string destination) = 0;

 protected:
  ~Explanation() = default;
};

}  // namespace proxyd::request
