#pragma once

#include <string_view>

#include "config/route.h"
#include "protocol/http/message.h"

namespace proxyd::routing {

// What variables stand for in one request.
struct Facts {
  const http::RequestHead& request;  // with its fields and target as they came
  std::string_view host;
  std::string_view path;  // decoded
  std::string_view scheme;
  std::string_view client;
  std::string_view request_id;
  std::string_view client_subject;
  uint16_t server_port = 0;
  WallTime now;
  config::Captures captures;
};

enum class Use : bool { header, url };

// The result has no control character but tabs, and lasts as long as both the request's arena and `text`.
std::string_view expand(const config::Template& text, const Facts& facts, Use use);

}  // namespace proxyd::routing
