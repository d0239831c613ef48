#include "simulation/cache/visitor.h"

#include "simulation/decoder.h"

namespace proxyd::sim::caching {
namespace {

// Less than any time after which the cache gives up waiting, and more than a client's longest stall.
constexpr Duration kLongestVisit = 8s;

}  // namespace

Visitor::Visitor(World& world, Site& site, Judge& judge, TcpEnd tcp, Script script)
    : Actor(world, std::move(tcp), kClientStalls), site_(site), judge_(judge), script_(std::move(script)) {}

bool Visitor::step() {
  if (visit_ == nullptr) begin_visit();
  reader_.add(read_some());
  if (read_response()) {
    const bool is_last = script_.pages.empty() || response_.field("connection") == "close";
    end_visit(/*is_whole=*/true);
    world_.require(!reader_.has_input(), "a client got bytes that answer no request");
    return !is_last || leave();
  }
  if (is_input_over()) {
    const Fate& worker = *script_.worker;
    // A full store takes back what it has removed, even from a client that is still reading it.
    const bool is_excused = status_ == 0 ? worker.is_draining : is_crowded(script_.plan, world_);
    world_.require(script_.plan == Plan::faulty || worker.is_killed || is_excused, "visit ", visit_->id,
                   " was cut off for no reason");
    world_.count_event("visit is cut off");
  } else if (world_.injects(kClientResets)) {
    tcp_.reset();
  } else if (!world_.injects(kClientCloses)) {
    return write_some() > 0;
  }
  end_visit(/*is_whole=*/false);
  return leave();
}

void Visitor::begin_visit() {
  visit_ = &site_.open_visit(script_.pages.back());
  script_.pages.pop_back();
  const Visit& visit = *visit_;
  const std::string& path = site_.pages[visit.page].path;
  world_.trace(tcp_.name(), " begins visit ", visit.id, ": ", visit.method, ' ', path, ", language ",
               visit.language, ", user ", visit.user, ' ', visit.range, ' ', visit.etag,
               visit.accepts_gzip ? " gzip" : "");
  output_buffer_ = concat(request_line(visit.method, path), "\r\nHost: example.test\r\nX-Visit: ", visit.id,
                          "\r\nX-Language: ", visit.language, "\r\n");
  if (visit.user != 0) output_buffer_ += concat("Cookie: user=", visit.user, "\r\n");
  if (visit.accepts_gzip) output_buffer_ += "Accept-Encoding: gzip\r\n";
  if (!visit.range.empty()) output_buffer_ += concat("Range: bytes=", visit.range, "\r\n");
  if (!visit.etag.empty()) output_buffer_ += concat("If-None-Match: ", visit.etag, "\r\n");
  output_buffer_ += "\r\n";
}

// Returns true once the response is whole.
bool Visitor::read_response() {
  using Framing = MessageReader::Framing;
  if (status_ == 0) {
    if (!reader_.read_head(response_)) return false;
    status_ = to_number(std::string_view(response_.first_line).substr(9, 3));
    framing_ = response_.is_chunked() ? Framing::chunks : Framing::length;
    if (visit_->method == "HEAD" || status_ == 204 || status_ == 304) framing_ = Framing::none;
    world_.require(framing_ != Framing::length || response_.content_length(), "a response has no framing");
    edition_ = judge_.check_head(*visit_, response_, status_);
  }
  return reader_.read_body(response_, framing_);
}

void Visitor::end_visit(bool is_whole) {
  world_.trace("visit ", visit_->id, is_whole ? " is answered" : " breaks off");
  world_.require(
      script_.plan == Plan::faulty || has_stalled_ || world_.now() - visit_->opened_at < kLongestVisit,
      "visit ", visit_->id, " was held up");
  if (edition_ != nullptr && framing_ != MessageReader::Framing::none && status_ != 416) {
    std::string decoded;
    const std::unique_ptr<Decoder> decoder = Decoder::create(response_.field("content-encoding"));
    if (decoder) {
      world_.count_event(&edition_->visit == visit_ ? "new response is compressed" : "hit is compressed");
      world_.require(visit_->accepts_gzip && decoder->decode(response_.body, decoded) &&
                         (!is_whole || decoder->is_finished()),
                     "visit ", visit_->id, " cannot decode its response");
    }
    judge_.check_body(*visit_, *edition_, response_, decoder ? decoded : response_.body, is_whole);
  }
  visit_ = nullptr;
  edition_ = nullptr;
  response_ = {};
  status_ = 0;
}

bool Visitor::leave() {
  tcp_.close();
  done_ = true;
  return false;
}

}  // namespace proxyd::sim::caching
