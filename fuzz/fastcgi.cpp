// The input is a FastCGI server's records, a script's output, or a client's HTTP/1.
//
// However they are split, records give what a second, plain decoder finds, and output gives the same head.
// That head can be sent to any client. A request's variables, written as FastCGI and as uwsgi, decode to the
// same list. No name is in it twice, and a header gives only CONTENT_TYPE or a name that starts with HTTP_.
#include "protocol/cgi/fastcgi.h"

#include <map>

#include "protocol/cgi/response_parser.h"
#include "protocol/cgi/uwsgi.h"
#include "protocol/cgi/variables.h"
#include "support/clients.h"

namespace proxyd::fuzz {
namespace {

using Variables = std::map<std::string, std::string>;

enum RecordType : uint8_t { begin_request = 1, end_request = 3, params, input, output, error_text };

constexpr size_t kRecordHeaderSize = 8;
constexpr size_t kLargestContent = 65'535;

struct Record {
  uint64_t version = 0;
  uint64_t type = 0;
  uint64_t id = 0;
  uint64_t size = 0;
  std::string_view content;  // shorter than `size` if the bytes ran out
};

Record take_record(std::string_view& bytes) {
  Record record{take_big_endian(bytes, 1), take_big_endian(bytes, 1), take_big_endian(bytes, 2),
                take_big_endian(bytes, 2)};
  const size_t padding = take_big_endian(bytes, 2) >> 8U;
  record.content = take_piece(bytes, record.size);
  take_piece(bytes, padding);
  return record;
}

struct Streams {
  std::string output;
  std::string errors;
  bool ended = false;
  bool failed = false;
  bool operator==(const Streams&) const = default;
};

Streams decode_plainly(std::string_view bytes) {
  Streams streams;
  while (bytes.size() >= kRecordHeaderSize && !streams.ended && !streams.failed) {
    const Record record = take_record(bytes);
    const bool is_ours = record.version == 1 && record.id == 1;
    if (is_ours && (record.type == output || record.type == error_text)) {
      (record.type == output ? streams.output : streams.errors) += record.content;
    } else if (!is_ours || record.type != end_request || record.size != 8) {
      streams.failed = true;
    } else if (record.content.size() == record.size) {
      (record.content[4] == 0 ? streams.ended : streams.failed) = true;
    }
  }
  return streams;
}

std::pair<Streams, const http::Fault*> read_records(std::string_view bytes, size_t piece_size) {
  using Kind = cgi::fastcgi::RecordReader::Piece::Kind;
  cgi::fastcgi::RecordReader reader;
  Streams streams;
  for (Feed feed(bytes, piece_size); feed.receive();) {
    for (auto piece = reader.read(feed.input()); piece.kind != Kind::none;
         piece = reader.read(feed.input())) {
      PROXYD_CHECK(!piece.bytes.empty());
      (piece.kind == Kind::output ? streams.output : streams.errors) += piece.bytes.view();
    }
    PROXYD_CHECK(feed.input().empty() || reader.ended() || reader.fault() != nullptr);
  }
  streams.ended = reader.ended();
  streams.failed = reader.fault() != nullptr;
  return {streams, reader.fault()};
}

// The body is cut to the head's length, as the transport would cut it.
Response read_output(std::string_view bytes, size_t piece, bool to_head) {
  cgi::ResponseParser parser;
  Feed feed(bytes, piece);
  while (!parser.scan(feed.input().view(), kMaxHeader)) {
    PROXYD_CHECK(feed.input().size() < kMaxHeader);
    if (!feed.receive()) return {.fault = "unfinished"};
  }
  Arena arena;
  http::ResponseHead head(arena);
  if (const http::Fault* fault = parser.parse(feed.input().view(), to_head, head))
    return {.fault = fault->cause};
  PROXYD_CHECK(parser.size() <= kMaxHeader && head.status >= 200 && !head.fields.has("Status"));
  Response response = Response::of(head);
  if (response.has_body)
    response.body.bytes = bytes.substr(parser.size(), response.length.value_or(kNowhere));
  return response;
}

void check_output(std::string_view bytes) {
  for (const bool to_head : {false, true}) {
    Response response = read_output(bytes, kAllAtOnce, to_head);
    for (const size_t piece : piece_sizes(bytes))
      PROXYD_CHECK(read_output(bytes, piece, to_head) == response);
    if (!response.fault.empty()) continue;
    // If the script wrote less than it promised, the rest of its head is still checked.
    if (response.has_body && response.length) response.length = response.body.bytes.size();
    response.has_body = response.has_body && response.length != 0U;
    response.body.whole = true;
    check_sent_to_any_client(response, {.head = to_head});
  }
}

size_t take_pair_length(std::string_view& bytes) {
  PROXYD_CHECK(!bytes.empty());
  return take_big_endian(bytes, (bytes.front() & 0x80) != 0 ? 4 : 1) & 0x7fff'ffffU;
}

std::string_view take_exactly(std::string_view& bytes, size_t size) {
  PROXYD_CHECK(bytes.size() >= size);
  return take_piece(bytes, size);
}

std::string_view take_content(std::string_view& bytes, RecordType type) {
  const Record record = take_record(bytes);
  PROXYD_CHECK(record.version == 1 && record.type == type && record.id == 1);
  PROXYD_CHECK(record.content.size() == record.size);
  return record.content;
}

// Like PHP, this reads each record of variables by itself.
std::pair<FieldList, std::string> decode_fastcgi(std::string_view bytes) {
  PROXYD_CHECK(take_content(bytes, begin_request) == big_endian(1, 2) + big_endian(0, 6));
  FieldList variables;
  for (std::string_view content; !(content = take_content(bytes, params)).empty();) {
    while (!content.empty()) {
      const size_t name_size = take_pair_length(content);
      const size_t value_size = take_pair_length(content);
      const std::string_view name = take_exactly(content, name_size);
      variables.emplace_back(name, take_exactly(content, value_size));
    }
  }
  std::string body;
  for (std::string_view content; !(content = take_content(bytes, input)).empty();) body += content;
  PROXYD_CHECK(bytes.empty());
  return {variables, body};
}

FieldList decode_uwsgi(std::string_view bytes) {
  const auto take_size = [&bytes] {
    const size_t low = take_big_endian(bytes, 1);
    return low + 256 * take_big_endian(bytes, 1);
  };
  PROXYD_CHECK(take_big_endian(bytes, 1) == 0);
  const size_t size = take_size();
  PROXYD_CHECK(take_big_endian(bytes, 1) == 0 && size == bytes.size());
  FieldList variables;
  while (!bytes.empty()) {
    const std::string_view name = take_exactly(bytes, take_size());
    variables.emplace_back(name, take_exactly(bytes, take_size()));
  }
  return variables;
}

void check_writers(const http::Fields& variables, std::string_view body) {
  const FieldList list = list_of(variables);
  size_t largest_pair = 0;
  size_t packet_size = 0;
  for (const auto& [name, value] : list) {
    const size_t size = name.size() + value.size();
    largest_pair = std::max(largest_pair, size + (name.size() < 128 ? 1 : 4) + (value.size() < 128 ? 1 : 4));
    packet_size += size + 4;
  }
  Chain records;
  const bool fits_records = cgi::fastcgi::write_head(records, variables);
  PROXYD_CHECK(fits_records == (largest_pair <= kLargestContent));
  if (fits_records) {
    cgi::fastcgi::write_body(records, {});
    if (!body.empty()) cgi::fastcgi::write_body(records, Slice::copy_of(body));
    cgi::fastcgi::write_body_end(records);
    PROXYD_CHECK(decode_fastcgi(records.to_string()) == std::pair(list, std::string(body)));
  }
  Chain packet;
  const bool fits_packet = cgi::uwsgi::write_head(packet, variables);
  PROXYD_CHECK(fits_packet == (packet_size <= kLargestContent));
  PROXYD_CHECK(fits_packet ? decode_uwsgi(packet.to_string()) == list : packet.empty());
}

Variables collect(const Request& request, const http::Fields& given, cgi::Upgrade upgrade) {
  Arena arena;
  http::RequestHead head(arena);
  request.fill(head);
  http::Fields all(arena);
  cgi::collect_variables(head, given, "default", upgrade, all);
  check_writers(all, request.body.bytes);
  Variables variables;
  for (const http::Field& variable : all) {
    PROXYD_CHECK(cgi::is_variable_name(variable.name) && http::is_field_text(variable.value));
    PROXYD_CHECK(variables.emplace(variable.name, variable.value).second);
  }
  return variables;
}

Variables variables_of_headers(const FieldList& headers) {
  Variables variables;
  for (const auto& [header, value] : headers) {
    std::string name = uppercase(header);
    if (name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-") != kNowhere) continue;
    std::ranges::replace(name, '-', '_');
    const auto [entry, is_new] = variables.emplace(name == "CONTENT_TYPE" ? name : "HTTP_" + name, value);
    if (!is_new) entry->second += concat(name == "COOKIE" ? "; " : ", ", value);
  }
  return variables;
}

// Headers add to what the request would have without them, and replace nothing.
void check_variables(const Request& request, cgi::Upgrade upgrade) {
  Arena arena;
  http::Fields& given = cgi::make_variables({.request_uri = request.target, .scheme = "https"}, arena);
  cgi::set_variable(given, "HTTP_X_GIVEN", "by the route");
  Request bare = request;
  bare.fields.clear();
  Variables expected = collect(bare, given, upgrade);
  for (const http::Field& variable : given)
    PROXYD_CHECK(expected.at(concat(variable.name)) == variable.value);
  PROXYD_CHECK(request.length ? expected.at("CONTENT_LENGTH") == concat(*request.length)
                              : !expected.contains("CONTENT_LENGTH"));
  expected.merge(
      variables_of_headers(upgrade == cgi::Upgrade::pass ? request.fields : without_upgrade(request.fields)));
  if (expected.contains("HTTP_UPGRADE")) expected.emplace("HTTP_CONNECTION", "Upgrade");
  PROXYD_CHECK(collect(request, given, upgrade) == expected);
}

// An input is too short to fill a record, so this adds a variable and a body of about that size.
void check_near_limits(Request request, size_t seed) {
  const std::string filler(kLargestContent + 16 - seed % 512, 'x');
  Arena arena;
  http::Fields given(arena);
  given.add("A", filler);
  request.body.bytes += filler;
  collect(request, given, cgi::Upgrade::drop);
}

}  // namespace

void check_input(std::string_view bytes) {
  const auto records = read_records(bytes, kAllAtOnce);
  PROXYD_CHECK(records.first == decode_plainly(bytes));
  for (const size_t piece : piece_sizes(bytes)) PROXYD_CHECK(read_records(bytes, piece) == records);
  check_output(records.first.output.empty() ? bytes : records.first.output);

  Feed feed(bytes, kAllAtOnce);
  const std::vector<Request> requests = read_requests(feed);
  if (requests.empty() || !requests.front().fault.empty()) return;
  check_variables(requests.front(), cgi::Upgrade::drop);
  check_variables(requests.front(), cgi::Upgrade::pass);
  check_near_limits(requests.front(), bytes.size());
}

}  // namespace proxyd::fuzz
