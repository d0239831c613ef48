#pragma once

#include <array>
#include <string_view>

#include "request/request.h"
#include "request/template.h"
#include "services/telemetry/redactor.h"

namespace proxyd::frontend {

// Gives the values of a request's variables, without the credentials that logs hide. A group or a map may
// hold just a piece of a URL, so this finds the credentials in the request, and not only in the value.
class ValueRedactor {
 public:
  ValueRedactor(const telemetry::Redactor& redactor, const request::Request& request);

  // The result is in the request's arena, or lasts as long as `part`.
  std::string_view value_of(const request::Template::Part& part) const;

 private:
  const telemetry::Redactor& redactor_;
  const request::Request& request_;
  bool has_ticket_;
  std::array<std::string_view, 4> logins_;  // each is empty, or a `user:password@`
};

}  // namespace proxyd::frontend
