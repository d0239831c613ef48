#pragma once

#include <string>

#include "core/base/arena.h"
#include "handlers/backend/transport.h"

namespace proxyd::backend {

// Writes what one run of a script sends on stderr to the error log.
class ScriptLog : Pinned {
 public:
  // `server` outlives this object. The throttles are the worker's.
  ScriptLog(ScriptLogThrottles& throttles, const Server& server) : throttles_(throttles), server_(server) {}

  // Copies what a line says of the request. Nothing is logged without this.
  void describe(const CallParams& params, const http::Fields& variables);
  void append(std::string_view text);
  // Writes what has been appended .
  void flush(Instant now) {
    if (!text_.empty()) write_line(now);
  }

 private:
  void write_line(Instant now);
  std::string advice() const;

  ScriptLogThrottles& throttles_;
  const Server& server_;
  std::shared_ptr<const std::string> backend_;
  InlineArena<192> arena_;
  std::string_view script_;
  std::string_view request_id_;
  bool is_php_route_ = false;
  size_t room_ = 0;  // how much more this run may log
  std::string text_;
};

}  // namespace proxyd::backend
