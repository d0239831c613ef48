#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/http1/response_parser.h"
#include "support/input.h"

// HTTP messages as values that can be compared, and the way to and from HTTP/1.
namespace proxyd::fuzz {

// Small, so that inputs reach it.
inline constexpr size_t kMaxHeader = kKiB;

using FieldList = std::vector<std::pair<std::string, std::string>>;

FieldList list_of(const http::Fields& fields);
// `fields` gets views of `list`.
void add_all(const FieldList& list, http::Fields& fields);
// Only HTTP/1 has that field.
FieldList without_upgrade(FieldList list);

struct Body {
  std::string bytes;
  FieldList trailers;
  bool whole = false;
  bool operator==(const Body&) const = default;
};

struct Request {
  static Request of(const http::RequestHead& head);
  // `head` gets views of this.
  void fill(http::RequestHead& head) const;
  bool operator==(const Request&) const = default;

  std::string_view fault;
  std::string method;
  std::string target;
  std::string authority;
  FieldList fields;
  std::optional<uint64_t> length;
  bool chunked = false;
  bool accepts_trailers = false;
  Body body;
};

struct Response {
  static Response of(const http::ResponseHead& head);
  // `head` gets views of this.
  void fill(http::ResponseHead& head) const;
  bool operator==(const Response&) const = default;

  std::string_view fault;
  uint16_t status = 0;
  std::string reason;
  FieldList fields;
  std::optional<uint64_t> length;
  bool has_body = false;
  Body body;
};

using RequestInfo = http1::ResponseParser::RequestInfo;

Body read_body(Feed& feed, http1::Sender sender, http1::Delimiter delimiter, const http::Framing& framing,
               size_t max_trailers);
void write_body(Chain& out, const Body& body, http1::Delimiter delimiter, size_t piece = kAllAtOnce);

// These stop after the first that is not whole.
std::vector<Request> read_requests(Feed& feed, size_t max_header = kMaxHeader);
std::vector<Response> read_responses(Feed& feed, RequestInfo request_info, size_t max_header = kMaxHeader);

// Written as HTTP/1.1, a whole message must read back as exactly one, and equal.
void check_sent_to_backend(Request request);
void check_sent_to_client(Response response, RequestInfo request_info, http1::Delimiter if_unsized);

}  // namespace proxyd::fuzz
