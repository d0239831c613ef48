#include "simulation/response_checker.h"

#include "simulation/content.h"

namespace proxyd::sim {
namespace {

constexpr size_t kSmallestCompressedBody = 256;
constexpr size_t kLargestSmallFile = 64 * kKiB;

std::string content_range(const Range& range, size_t file_size) {
  return concat("bytes ", range.offset, '-', range.offset + range.size - 1, '/', file_size);
}

}  // namespace

ResponseChecker::ResponseChecker(World& world, Request& request, const Message& response, size_t status)
    : world_(world), request_(request), expected_(status == 204 ? "" : request.response_body) {
  const bool is_file = request.source == Source::file;
  world_.require(status == request.status && response.field("x-id") == (is_file ? "" : concat(request.id)),
                 "request ", request.id, " got the head of another: ", status, ' ', response.field("x-id"));
  if (request.opens_tunnel()) {
    world_.require(response.field("upgrade") == "websocket" && response.field("connection") == "upgrade",
                   "the 101 of request ", request.id, " does not name its protocol");
    kinds_ = {"tunnel", concat(name_of(request.protocol), " tunnel")};
    return;
  }
  if (!request.range_field.empty()) expect_ranges(response);
  world_.require(
      status == 416 || request.ranges.size() > 1 || response.field("content-type") == request.content_type,
      "response ", request.id, " has the wrong type");
  check_coding(response);
  const std::string_view coding = response.field("content-encoding");
  const std::optional<size_t> length = response.content_length();
  world_.require(length ? coding.empty() && *length == expected_.size() : !is_file || !coding.empty(),
                 "response ", request.id, " has the wrong Content-Length");
  if (request.is_head()) expected_ = {};
  classify(coding);
}

void ResponseChecker::expect_ranges(const Message& response) {
  const std::string_view file = request_.response_body;
  const std::vector<Range>& ranges = request_.ranges;
  if (ranges.size() <= 1) {
    expected_ = ranges.empty() ? "" : file.substr(ranges[0].offset, ranges[0].size);
    const std::string range =
        ranges.empty() ? concat("bytes */", file.size()) : content_range(ranges[0], file.size());
    return world_.require(response.field("content-range") == range, "response ", request_.id,
                          " has the wrong Content-Range");
  }
  constexpr std::string_view kMultipart = "multipart/byteranges; boundary=";
  const std::string_view type = response.field("content-type");
  world_.require(type.starts_with(kMultipart), "response ", request_.id, " is not multipart");
  const std::string_view boundary = type.substr(kMultipart.size());
  for (const Range& range : ranges) {
    multipart_body_ += concat("--", boundary, "\r\nContent-Type: ", request_.content_type,
                              "\r\nContent-Range: ", content_range(range, file.size()), "\r\n\r\n",
                              file.substr(range.offset, range.size), "\r\n");
  }
  expected_ = multipart_body_ += concat("--", boundary, "--\r\n");
}

void ResponseChecker::check_coding(const Message& response) {
  const std::string_view coding = response.field("content-encoding");
  const bool is_eligible = request_.content_type.starts_with("text/") && request_.status != 204 &&
                           request_.range_field.empty() && !request_.accept_encoding.empty();
  if (coding.empty()) {
    const bool has_room = world_.configs.all_have_ample_memory || request_.accept_encoding != "zstd";
    const bool is_required = is_eligible && world_.configs.all_compress && has_room &&
                             !request_.is_event_stream() && expected_.size() >= kSmallestCompressedBody;
    return world_.require(!is_required, "response ", request_.id, " is not compressed");
  }
  decoder_ = Decoder::create(coding);
  world_.require(decoder_ && is_eligible && world_.configs.any_compresses &&
                     request_.accept_encoding.find(coding) != kNowhere,
                 "response ", request_.id, " must not be compressed with ", coding);
  world_.require(response.field("vary") == "accept-encoding", "response ", request_.id, " lacks Vary");
  if (request_.is_head()) decoder_.reset();
}

void ResponseChecker::classify(std::string_view coding) {
  const auto add_if = [this](bool applies, std::string_view kind) {
    if (applies) kinds_.emplace_back(kind);
  };
  const bool is_file = request_.source == Source::file;
  const bool is_live = request_.is_live && request_.response_has_body();
  const bool is_fallback = !is_file && request_.target.starts_with(kFilesOnly);
  add_if(is_file, "file");
  add_if(!is_file, concat(name_of(request_.protocol), " response"));
  add_if(request_.call != nullptr, "call");
  add_if(request_.call && !request_.call->has_head, "trailers-only call");
  add_if(request_.call && request_.call->response_allowed(request_.upload.size() - 1) > 0 &&
             !request_.upload.empty(),
         "two-way call");
  add_if(is_file && expected_.size() > kLargestSmallFile, "large file");
  add_if(is_file && request_.is_head(), "HEAD of a file");
  add_if(request_.ranges.size() == 1, "single range");
  add_if(request_.ranges.size() > 1, "multipart range");
  add_if(request_.status == 416, "unsatisfiable range");
  add_if(is_fallback && !request_.has_upload() && !request_.offers_upgrade, "fallback for a missing file");
  add_if(is_fallback && !request_.upload.empty(), "fallback for an upload");
  add_if(request_.offers_upgrade, "declined upgrade");
  add_if(is_live, "live response");
  add_if(!coding.empty() && request_.is_head(), "compressed HEAD");
  if (!decoder_) return;
  kinds_.insert(kinds_.end(), {"compressed response", concat(coding, " response")});
  add_if(is_file, "compressed file");
  add_if(is_live, "compressed live response");
}

void ResponseChecker::check_body(const Message& response) {
  std::string_view bytes = std::string_view(response.body).substr(checked_size_);
  if (bytes.empty()) return;
  checked_size_ = response.body.size();
  std::string decoded;
  if (decoder_) {
    world_.require(decoder_->decode(bytes, decoded), "response ", request_.id, " cannot be decoded");
    bytes = decoded;
  }
  world_.require(expected_.substr(request_.bytes_received).starts_with(bytes), "wrong bytes in response ",
                 request_.id);
  request_.bytes_received += bytes.size();
  // A client may trust the end of the compressed stream, whatever the framing does afterwards.
  if (decoder_ && decoder_->is_finished()) check_nothing_is_missing();
  if (request_.on_bytes_received) request_.on_bytes_received();
}

void ResponseChecker::check_complete(const Message& response) const {
  world_.require(response.trailers.empty() || find_field(response.trailers, "x-end") == concat(request_.id),
                 "response ", request_.id, " has trailers that its server did not send");
  world_.require(!decoder_ || decoder_->is_finished(), "the compressed stream of response ", request_.id,
                 " has no end");
  check_nothing_is_missing();
}

void ResponseChecker::check_nothing_is_missing() const {
  world_.require(request_.bytes_received == expected_.size() &&
                     (request_.answered_whole || request_.source == Source::file),
                 "unfinished response ", request_.id, " was passed off as whole");
}

}  // namespace proxyd::sim
