#include "simulation/ledger.h"

#include <array>
#include <cstring>
#include <utility>

namespace proxyd::sim {
namespace {

constexpr std::array<std::string_view, 5> kEndingNames{"", "answered", "aborted", "declined", "abandoned"};
constexpr size_t kBodySpacing = 1009;

// Each body is a view of this, from an offset of its own.
std::string_view noise() {
  static const std::string bytes = [] {
    std::string text(kMiB, '\0');
    Dice dice(0);
    for (size_t at = 0; at < text.size(); at += sizeof(uint64_t)) {
      const uint64_t bits = dice.next();
      std::memcpy(&text[at], &bits, sizeof bits);
    }
    return text;
  }();
  return bytes;
}

bool matches(std::string_view sent, std::string_view received, bool whole) {
  return whole ? sent == received : sent.starts_with(received);
}

}  // namespace

std::string_view Ledger::make_body() { return noise().substr(++bodies_ * kBodySpacing, world_.body_size()); }

Request& Ledger::open(const void* client) {
  Request& request = requests_.emplace_back();
  request.id = requests_.size();
  request.method = world_.dice.pick<std::string_view>({"GET", "GET", "HEAD", "POST", "POST", "PUT"});
  request.client = client;
  request.logs_in = world_.dice.one_in(12);
  request.is_streamed = world_.dice.one_in(3);
  request.status = world_.dice.pick<size_t>({200, 200, 200, 200, 204, 500});
  if (request.has_upload()) request.upload = make_body();
  request.answer = make_body();
  world_.trace("request ", request.id, " is ", request.method, ' ', request.target(), " with ",
               request.upload.size(), " bytes, for ", request.status, " with ", request.answer.size());
  return request;
}

Request& Ledger::see_head(const Message& message) {
  const size_t id = to_number(message.field("x-id"));
  world_.require(id >= 1 && id <= requests_.size(), "a server got a request that no client made");
  Request& request = requests_[id - 1];
  world_.require(message.first_line == concat(request.method, ' ', request.target(), " HTTP/1.1"), "request ",
                 id, " arrived as ", message.first_line);
  if (++request.times_seen > 1) world_.note("request is sent again");
  world_.require(request.times_seen == 1 || request.method != "POST", "POST ", id, " was sent twice");
  if (!request.is_streamed) {
    world_.require(request.sent_whole, "buffered request ", id, " reached a server before it was whole");
    world_.require(!message.is_chunked() && message.content_length().value_or(0) == request.upload.size(),
                   "buffered request ", id, " does not state its length");
  }
  return request;
}

void Ledger::see_body(const Request& request, const Message& message, bool whole) const {
  world_.require(matches(request.upload, message.body, whole), "wrong bytes in upload ", request.id);
  world_.require(!whole || request.sent_whole, "unfinished request ", request.id, " was passed off as whole");
}

void Ledger::end(Request& request, Ending ending, const Message& response, size_t status) {
  const std::string_view name = kEndingNames[static_cast<size_t>(ending)];
  world_.trace("request ", request.id, " is ", name, ", status ", status);
  world_.require(std::exchange(request.ending, ending) == Ending::none, "request ", request.id,
                 " ended twice");
  const bool whole = ending == Ending::answered;
  const std::string_view error = response.field("proxy-status");
  if (error.empty() && status != 0) check_answer(request, response, status, whole);
  const bool succeeded = request.succeeded = whole && error.empty();
  // Only a request that cannot be repeated may suffer from what another left behind.
  const bool is_repeatable = request.method != "POST" && !(request.is_streamed && request.has_upload());
  world_.require(!error.ends_with("http_protocol_error") || (request.met_stray_text && !is_repeatable),
                 "request ", request.id, " got a stray line as its answer");
  world_.require(succeeded || ending == Ending::declined || !world_.is_calm(), "with no fault, request ",
                 request.id, " was ", name, ' ', error);
  if (whole && !succeeded)
    return world_.note(concat("error ", status, ' ', error.substr(error.find('=') + 1)));
  world_.note(concat("request is ", name));
}

void Ledger::check_answer(const Request& request, const Message& response, size_t status, bool whole) const {
  world_.require(response.field("x-id") == concat(request.id) && status == request.status, "request ",
                 request.id, " got the head of another: ", response.field("x-id"));
  world_.require(matches(request.answer_has_body() ? request.answer : "", response.body, whole),
                 "wrong or missing bytes in answer ", request.id);
  world_.require(!whole || request.answered_whole, "unfinished answer ", request.id,
                 " was passed off as whole");
}

void Ledger::audit() const {
  for (const Request& request : requests_) {
    world_.require(request.ending != Ending::none, "request ", request.id, " never ended");
    world_.require(request.ending != Ending::declined || request.times_seen == 0, "request ", request.id,
                   " was declined, yet reached a server");
    // These faults can make proxyd give up on a server, or lose the body.
    const bool is_excused = world_.allows(kServerStalls) || world_.allows(kWorkerStops) ||
                            world_.allows(kTaskThrows) || world_.allows(kPoolFull);
    world_.require(!request.was_cut_short || !request.succeeded || request.is_streamed || is_excused,
                   "request ", request.id, " succeeded, but its server got only part of it");
    world_.require(request.times_seen <= 1 || !world_.is_calm(), "with no fault, request ", request.id,
                   " was sent again");
  }
}

}  // namespace proxyd::sim
