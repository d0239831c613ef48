#include "simulation/fastcgi_reply.h"

#include <algorithm>

#include "simulation/content.h"
#include "simulation/fastcgi_record.h"

namespace proxyd::sim {
namespace {

using Then = Reply::Then;
using Type = FastcgiRecord::Type;

constexpr size_t kEndRecordContentSize = 8;

// Writes what a script prints, and then frames it.
class ReplyComposer {
 public:
  ReplyComposer(World& world, Request& request, size_t request_id)
      : world_(world), request_(request), request_id_(request_id) {}

  Reply compose() {
    const bool is_malformed = world_.injects(kFastcgiMalformsHead);
    request_.got_malformed_response |= is_malformed;
    is_malformed ? print_malformed_head() : print_response();
    reply_.then = world_.rng.one_in(3) ? Then::silence : Then::close;
    if (reply_.then == Then::silence) world_.count_event("FastCGI server leaves the close to proxyd");
    if (world_.injects(kFastcgiMalformsRecord)) {
      drop_end_of_output(output_.size());
      append_output();
      append_malformed_record();
      append_end();
    } else if (world_.injects(kFastcgiOmitsEnd)) {
      if (world_.rng.one_in(2)) drop_end_of_output(output_.size());
      append_output();
      if (world_.rng.one_in(2)) append_record(Type::output, "");
      reply_.then = Then::close;
    } else {
      // A script that dies still has its request ended properly. Only a head or a length can show that.
      const bool dies = whole_after_ != kNowhere && world_.injects(kFastcgiScriptDies);
      if (dies) drop_end_of_output(whole_after_ - 1);
      append_output();
      const size_t end = append_end();
      if (!is_malformed && !dies) reply_.whole_after = std::min(reply_.whole_after, end);
      reply_.maybe_cut_short(world_, /*runs_to_close=*/false);
    }
    return std::move(reply_);
  }

 private:
  void print_response() {
    const std::string_view line_end = world_.rng.one_in(4) ? "\n" : "\r\n";
    const auto print_field = [&](std::string_view name, const auto& value) {
      output_ += concat(name, ": ", value, line_end);
    };
    print_field("X-Id", request_.id);
    if (request_.status != 200 || world_.rng.one_in(2))
      print_field("Status", concat(request_.status, world_.rng.one_in(2) ? " Status" : ""));
    print_field("Content-type", request_.content_type);
    if (request_.forbids_buffering()) print_field("X-Accel-Buffering", "no");
    const bool states_length = request_.status != 204 && world_.rng.one_in(2);
    if (states_length) print_field("Content-Length", request_.response_body.size());
    output_ += line_end;
    reply_.pause_for = draw_pause(world_, request_);
    if (reply_.pause_for > 0) pause_after_ = output_.size() + reply_.pause_for;
    if (request_.response_has_body()) output_ += request_.response_body;
    if (request_.response_has_body() && !states_length) return;
    whole_after_ = output_.size();
    if (world_.injects(request_.response_has_body() ? kServerExceeds : kServerSendsLateBody))
      output_ += kForgedResponse;
  }

  void print_malformed_head() {
    output_ = concat(world_.rng.pick<std::string_view>({"Fatal error", "Status: 2x0", "Status: 101 Switching",
                                                        "Content-Length: 1\r\nContent-Length: 2"}),
                     "\r\n\r\nxy");
  }

  void drop_end_of_output(size_t most_kept) {
    output_.resize(world_.rng.between(0, most_kept));
    request_.got_malformed_response = true;
  }

  void append_output() {
    for (size_t at = 0; at < output_.size();) {
      maybe_append_errors();
      const size_t size =
          std::min({output_.size() - at, world_.piece_size(), FastcgiRecord::kLargestContent});
      const size_t content_end = append_record(Type::output, std::string_view(output_).substr(at, size));
      const auto translate = [&](size_t in_output, size_t& in_reply) {
        if (in_output > at && in_output <= at + size) in_reply = content_end - (at + size - in_output);
      };
      translate(pause_after_, reply_.pause_after);
      translate(whole_after_, reply_.whole_after);
      at += size;
    }
    maybe_append_errors();
  }

  void maybe_append_errors() {
    if (!writes_errors_ || !world_.rng.one_in(3)) return;
    world_.count_event("FastCGI server writes to stderr");
    append_record(Type::errors,
                  noise().substr(0, std::min(world_.piece_size(), FastcgiRecord::kLargestContent)));
  }

  // Returns where the last record's content ends.
  size_t append_end() {
    // PHP-FPM does not end its streams.
    if (world_.rng.one_in(2)) append_record(Type::output, "");
    if (writes_errors_ && world_.rng.one_in(2)) append_record(Type::errors, "");
    std::string content(kEndRecordContentSize, '\0');
    content[3] = world_.rng.pick<char>({0, 0, 1});  // the script's exit status
    return append_record(Type::end, content);
  }

  void append_malformed_record() {
    FastcgiRecord record{.request_id = request_id_, .content = std::string(kForgedResponse)};
    if (world_.rng.one_in(3)) {
      record.version = world_.rng.pick<uint8_t>({0, 2, 'H'});
    } else if (world_.rng.one_in(2)) {
      record.request_id += world_.rng.pick<size_t>({1, 256});
    } else {
      record.type = world_.rng.pick({Type{0}, Type::input, Type{200}});
    }
    reply_.bytes += record.to_bytes();
  }

  // Returns where the record's content ends.
  size_t append_record(Type type, std::string_view content) {
    const size_t most_padding =
        world_.rng.pick<size_t>({0, 7, 7, std::min(world_.scale(), FastcgiRecord::kLargestPadding)});
    const size_t padding = world_.rng.between(0, most_padding);
    reply_.bytes +=
        FastcgiRecord{
            .type = type, .request_id = request_id_, .content = std::string(content), .padding = padding}
            .to_bytes();
    return reply_.bytes.size() - padding;
  }

  World& world_;
  Request& request_;
  size_t request_id_;
  bool writes_errors_ = world_.rng.one_in(3);
  std::string output_;
  // As in Reply, but these count the bytes of `output_`.
  size_t whole_after_ = kNowhere;
  size_t pause_after_ = kNowhere;
  Reply reply_;
};

}  // namespace

Reply compose_fastcgi_reply(World& world, Request& request, size_t request_id) {
  return ReplyComposer(world, request, request_id).compose();
}

}  // namespace proxyd::sim
