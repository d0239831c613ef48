#include "protocol/cgi/fastcgi.h"

#include <algorithm>
#include <cstring>

namespace proxyd::cgi::fastcgi {
namespace {

using http::Fault;
using http::FaultKind;

constexpr Fault kSpeaksHttp{FaultKind::bad_response, "the server answered in HTTP, and not in FastCGI",
                            "backends.NAME.protocol"};
constexpr Fault kSpeaksOtherwise{FaultKind::bad_response, "the server's answer is not FastCGI",
                                 "backends.NAME.protocol"};
constexpr Fault kBadRecord{FaultKind::bad_response, "a FastCGI record is malformed"};
constexpr Fault kOverloaded{FaultKind::backend_closed, "the FastCGI server says that it is overloaded"};
constexpr Fault kRejected{FaultKind::bad_response, "the FastCGI server rejected the request"};

enum Type : uint8_t { begin_request = 1, request_end = 3, params, body, output, error_text };

constexpr uint8_t kVersion = 1;
constexpr uint8_t kRequestId = 1;
constexpr uint8_t kRequestComplete = 0;
constexpr uint8_t kServerOverloaded = 2;
constexpr size_t kHeaderSize = 8;
constexpr size_t kLargestContent = 0xffff;
constexpr size_t kLongestShortLength = 0x7f;
// With this much room, a usual request leaves as one run.
constexpr size_t kUsualRequestSize = 2 * kKiB;
// The responder role, with no flag to keep the connection.
constexpr std::string_view kBeginContent{"\0\1\0\0\0\0\0\0", 8};

char* put_header(char* out, Type type, size_t size) {
  const std::array<uint8_t, kHeaderSize> header{
      kVersion, type, 0, kRequestId, static_cast<uint8_t>(size >> 8), static_cast<uint8_t>(size), 0, 0};
  std::memcpy(out, header.data(), header.size());
  return out + header.size();
}

void write_header(Chain& out, Type type, size_t size) {
  put_header(out.reserve(kHeaderSize).data(), type, size);
  out.commit(kHeaderSize);
}

size_t size_with_length(std::string_view text) {
  return text.size() + (text.size() > kLongestShortLength ? 4 : 1);
}

size_t pair_size(const http::Field& variable) {
  return size_with_length(variable.name) + size_with_length(variable.value);
}

// The length fits in a record, so its two high bytes are zero.
char* put_length(char* out, size_t length) {
  if (length > kLongestShortLength) {
    *out++ = '\x80';
    *out++ = 0;
    *out++ = static_cast<char>(length >> 8);
  }
  *out++ = static_cast<char>(length & 0xff);
  return out;
}

void write_params(Chain& out, std::span<const http::Field> variables, size_t size) {
  char* next = put_header(out.reserve(kHeaderSize + size).data(), params, size);
  for (const http::Field& variable : variables) {
    next = put_length(put_length(next, variable.name.size()), variable.value.size());
    next += variable.name.copy(next, variable.name.size());
    next += variable.value.copy(next, variable.value.size());
  }
  out.commit(kHeaderSize + size);
}

}  // namespace

// PHP reads each record by itself, so no variable is split between two.
bool write_head(Chain& out, const http::Fields& variables) {
  std::ranges::copy(kBeginContent,
                    put_header(out.reserve(kUsualRequestSize).data(), begin_request, kBeginContent.size()));
  out.commit(kHeaderSize + kBeginContent.size());
  for (std::span rest(variables.begin(), variables.end()); !rest.empty();) {
    size_t count = 0;
    size_t size = 0;
    while (count < rest.size() && size + pair_size(rest[count]) <= kLargestContent)
      size += pair_size(rest[count++]);
    if (count == 0) return false;
    write_params(out, rest.first(count), size);
    rest = rest.subspan(count);
  }
  write_header(out, params, 0);
  return true;
}

void write_body(Chain& out, Slice bytes) {
  while (!bytes.empty()) {
    Slice content = bytes.take_front(kLargestContent);
    write_header(out, body, content.size());
    content.size() > kSmallSize ? out.link(std::move(content)) : out.append(content.view());
  }
}

void write_body_end(Chain& out) { write_header(out, body, 0); }

RecordReader::Piece RecordReader::read(Slice& input) {
  while (!input.empty() && !ended_ && fault_ == nullptr) {
    if (content_left_ > 0 && type_ == request_end) {
      if (fill_fixed(input)) end_request();
    } else if (content_left_ > 0) {
      Slice bytes = input.take_front(content_left_);
      content_left_ -= bytes.size();
      return {type_ == output ? Piece::Kind::output : Piece::Kind::error_text, std::move(bytes)};
    } else if (padding_left_ > 0) {
      padding_left_ -= input.take_front(padding_left_).size();
    } else if (fill_fixed(input)) {
      begin_record();
    }
  }
  return {};
}

// Returns true once fixed_ is full.
bool RecordReader::fill_fixed(Slice& input) {
  const size_t count = std::min(input.size(), kFixedSize - fixed_size_);
  std::memcpy(fixed_.data() + fixed_size_, input.view().data(), count);
  input.drop_front(count);
  fixed_size_ = (fixed_size_ + count) % kFixedSize;
  return fixed_size_ == 0;
}

void RecordReader::begin_record() {
  const bool is_first = !std::exchange(has_had_record_, true);
  type_ = fixed_[1];
  content_left_ = size_t{fixed_[4]} << 8 | fixed_[5];
  padding_left_ = fixed_[6];
  if (is_first && fixed_[0] != kVersion) {
    fault_ = std::memcmp(fixed_.data(), "HTTP/", 5) == 0 ? &kSpeaksHttp : &kSpeaksOtherwise;
    return;
  }
  const bool is_ours = fixed_[0] == kVersion && fixed_[2] == 0 && fixed_[3] == kRequestId;
  const bool is_expected =
      type_ == output || type_ == error_text || (type_ == request_end && content_left_ == kFixedSize);
  if (!is_ours || !is_expected) fault_ = &kBadRecord;
}

// The first four bytes are the script's exit status, which says nothing about its response.
void RecordReader::end_request() {
  const uint8_t status = fixed_[4];
  ended_ = status == kRequestComplete;
  if (!ended_) fault_ = status == kServerOverloaded ? &kOverloaded : &kRejected;
}

}  // namespace proxyd::cgi::fastcgi
