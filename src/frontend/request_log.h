#pragma once

#include "frontend/access_format.h"
#include "request/request.h"

namespace proxyd::frontend {

// Counts each finished request in the metrics, and writes its line in the access log.
class RequestLog {
 public:
  RequestLog(request::WorkerContext& worker, const telemetry::Redactor& redactor)
      : worker_(worker), formatter_(redactor) {}

  void set_format(config::LogFormat format) { main_format_ = std::move(format); }
  void record(const request::Request& request);
  uint64_t requests_finished() const { return requests_finished_; }

 private:
  void count(const request::Request& request);
  void write_line(const request::Request& request);

  request::WorkerContext& worker_;
  AccessFormat formatter_;
  config::LogFormat main_format_;
  uint64_t requests_finished_ = 0;
};

}  // namespace proxyd::frontend
