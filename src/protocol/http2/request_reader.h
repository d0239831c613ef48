#pragma once

#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::http2 {

// Whether to accept a field whose value nghttp2 refused. nghttp2 has then skipped its rules for that name,
// such as that a body must match its length, so every field with such rules is refused or checked here.
bool is_tolerable(std::string_view name, std::string_view value);

// Builds a request's head and trailers from decoded fields. The session has already checked the bytes of each
// name and value, the order of the pseudo-fields, and that there is no connection field. This checks the rest
// of what must hold before the request can be written as HTTP/1.1.
class RequestReader {
 public:
  RequestReader(http::RequestHead& head, uint64_t max_header);

  // Copies the field, and trims its value. Returns false if the field was dropped because the section is over
  // its limits.
  bool add(std::string_view name, std::string_view value);
  // Fields from here on are trailers.
  void end_head(bool has_body);

  bool has_head() const { return has_head_; }
  // The first fault found, or null.
  const http::Fault* fault() const { return fault_; }
  const http::Fields& trailers() const { return trailers_; }
  // Builds the request line for the log. It also works for a head that never ended.
  void write_line();

 private:
  void add_pseudo(std::string_view name, std::string_view value);
  void add_to_head(const http::Field& field);
  const http::Fault* check_head() const;
  void join_cookies();
  void note(const http::Fault* fault) {
    if (fault_ == nullptr) fault_ = fault;
  }

  http::RequestHead& head_;
  http::Fields trailers_;
  std::string_view host_;
  const http::Fault* fault_ = nullptr;
  uint64_t max_header_;
  uint64_t section_size_ = 0;
  uint32_t field_count_ = 0;
  uint32_t cookie_count_ = 0;
  bool has_web_scheme_ = false;
  bool has_head_ = false;
};

}  // namespace proxyd::http2
