#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace proxyd::config {

enum class Variable : uint8_t {
  host,
  scheme,
  remote_addr,
  request_uri,
  uri,
  args,
  request_method,
  server_port,
  msec,
  request_id,
  ssl_client_s_dn,
  field,    // $http_NAME
  capture,  // $1 to $9
  none,     // plain text
};

// Text with nginx's variables in it.
struct Template {
  struct Part {
    Variable variable = Variable::none;
    std::string text;    // plain text, or a field's name with hyphens
    size_t capture = 0;  // from 1
  };

  // An error's message is to follow the quoted text.
  static Result<Template> parse(std::string_view text);
  // 0 if it uses none.
  size_t highest_capture() const;

  std::vector<Part> parts;
};

}  // namespace proxyd::config
