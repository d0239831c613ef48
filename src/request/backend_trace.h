#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.h"

namespace proxyd::request {

// What a backend did with a request, for the logs. The pointers keep the names alive past a reload.
struct BackendTrace {
  std::shared_ptr<const std::string> backend;  // null if the request never got that far
  std::shared_ptr<const std::string> server;   // the last one tried
  std::string_view server_source;              // its entry in `servers`, which lasts as long as `server`
  Duration queued{};
  Duration at_backend{};
  // These three are for the last attempt that got so far, and the times count from when it had its slot.
  std::optional<Duration> until_connected;
  std::optional<Duration> until_head;
  uint16_t status = 0;
  bool reached_server = false;  // a failed attempt reached a server, which may have seen the request

  std::string_view backend_name() const { return backend ? *backend : std::string_view(); }
  std::string_view server_name() const { return server ? *server : std::string_view(); }
};

}  // namespace proxyd::request
