#include "simulation/cache/origin.h"

namespace proxyd::sim::caching {
namespace {

std::string cache_control_of(const Page& page) {
  const std::string max_age = concat("max-age=", page.lifetime.count());
  std::string text;
  switch (page.policy) {
    case Policy::max_age:
    case Policy::own_cookie: text = max_age; break;
    case Policy::must_revalidate: text = concat(max_age, ", must-revalidate"); break;
    case Policy::no_cache: text = concat(max_age, ", no-cache"); break;
    case Policy::public_with_cookie: text = concat("public, ", max_age); break;
    case Policy::unstated: text = "unknown-directive"; break;
    case Policy::is_private: text = concat("private, ", max_age); break;
    case Policy::no_store: text = concat("no-store, ", max_age); break;
  }
  if (page.stale_while_revalidate)
    text += concat(", stale-while-revalidate=", page.stale_while_revalidate->count());
  if (page.stale_if_error) text += concat(", stale-if-error=", page.stale_if_error->count());
  return text;
}

std::string fields_of(const Edition& edition) {
  std::string text =
      concat("X-Edition: ", edition.number, "\r\nCache-Control: ", cache_control_of(edition.page),
             "\r\nSurrogate-Key: ", edition.page.tag, "\r\nContent-Type: text/plain\r\n");
  if (!edition.etag.empty()) text += concat("ETag: ", edition.etag, "\r\n");
  if (edition.page.varies) text += "Vary: X-Language\r\n";
  if (edition.sets_cookie()) text += concat("Set-Cookie: visit=", edition.visit.id, "\r\n");
  return text;
}

}  // namespace

bool Origin::step() {
  reader_.add(read_some());
  if (is_input_over()) return leave(/*by_reset=*/false);
  if (Message request; output_buffer_.empty() && reader_.read_head(request)) answer(request);
  if (!output_buffer_.empty() && world_.injects(kServerResets)) return leave(/*by_reset=*/true);
  const size_t count = write_some();
  written_ += count;
  return closes_ && output_buffer_.empty() ? leave(/*by_reset=*/false) : count > 0;
}

void Origin::on_tcp_change() {
  if (edition_ != nullptr && tcp_.bytes_delivered() >= head_end_)
    std::exchange(edition_, nullptr)->head_read_at = world_.now();
}

bool Origin::leave(bool by_reset) {
  by_reset ? tcp_.reset() : tcp_.close();
  done_ = true;
  return false;
}

void Origin::answer(const Message& request) {
  const Visit& visit = site_.visits.at(to_number(request.field("x-visit")));
  head_end_ = UINT64_MAX;
  if (site_.is_down || world_.injects(kServerWithholds)) {
    world_.trace(tcp_.name(), " fails visit ", visit.id);
    closes_ = world_.rng.one_in(3);
    if (!closes_ && !world_.rng.one_in(4)) output_buffer_ = "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n";
  } else if (visit.method == "GET" || visit.method == "HEAD") {
    send_page(request, site_.publish(visit));
  } else {
    site_.change(visit.page);
    judge_.begin_purge([path = site_.pages[visit.page].path](const Page& page) { return page.path == path; },
                       &visit);
    output_buffer_ = "HTTP/1.1 204 No Content\r\n\r\n";
  }
}

void Origin::send_page(const Message& request, Edition& edition) {
  const bool is_head = request.first_line.starts_with("HEAD");
  const std::string_view range = request.field("range");
  const bool is_unchanged = !edition.etag.empty() && request.field("if-none-match") == edition.etag;
  edition.is_fetch = !is_head && range.empty();
  if (edition.is_fetch) judge_.check_fetch(edition);
  const auto [offset, size] =
      range.empty() ? std::pair<size_t, size_t>() : resolve_range(edition.visit.range, edition.body.size());
  const size_t status = is_unchanged ? 304 : size > 0 ? 206 : 200;
  world_.trace(tcp_.name(), " answers visit ", edition.visit.id, " with ", status, ", edition ",
               edition.number, " of ", edition.body.size(), " bytes, ", cache_control_of(edition.page), ' ',
               edition.etag);
  output_buffer_ = concat("HTTP/1.1 ", status, " Fine\r\n", fields_of(edition));
  edition_ = &edition;
  if (is_head || is_unchanged) return send_body({}, MessageReader::Framing::none);
  if (status == 200) {
    send_body(edition.body, edition.page.framing);
    // Those who ask again after a break must not have the two versions joined.
    if (is_truncated_ && world_.rng.one_in(2)) site_.change(edition.visit.page);
    return;
  }
  output_buffer_ +=
      concat("Content-Range: bytes ", offset, '-', offset + size - 1, '/', edition.body.size(), "\r\n");
  send_body(edition.body.substr(offset, size), MessageReader::Framing::length);
}

void Origin::send_body(std::string_view body, MessageReader::Framing framing) {
  using enum MessageReader::Framing;
  if (framing == length) output_buffer_ += concat("Content-Length: ", body.size(), "\r\n");
  if (framing == chunks) output_buffer_ += "Transfer-Encoding: chunked\r\n";
  output_buffer_ += "\r\n";
  head_end_ = written_ + output_buffer_.size();
  std::string framed =
      framing == chunks ? concat(to_chunks(world_, body), last_chunk(false)) : std::string(body);
  closes_ = framing == close;
  if (!closes_ && !body.empty() && world_.injects(kServerTruncates)) {
    framed.resize(world_.rng.between(0, body.size() - 1));
    closes_ = is_truncated_ = true;
  }
  output_buffer_ += framed;
}

}  // namespace proxyd::sim::caching
