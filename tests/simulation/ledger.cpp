#include "simulation/ledger.h"

#include <algorithm>
#include <array>
#include <utility>

namespace proxyd::sim {
namespace {

constexpr std::array<std::string_view, 5> kEndingNames{"", "answered", "aborted", "declined", "abandoned"};

}  // namespace

Request& Ledger::open(const Peer* client, bool can_upgrade) {
  Request& request = requests_.emplace_back(generator_.generate(requests_.size() + 1, client, can_upgrade));
  world_.trace("request ", request.id, " is ", request.method, ' ', request.target, " with ",
               request.upload.size(), " bytes, for ", request.status, " with ", request.response_body.size());
  return request;
}

Request& Ledger::check_request_head(const Message& message) {
  const size_t id = to_number(message.field("x-id"));
  world_.require(id >= 1 && id <= requests_.size(), "a server got a request that no client made");
  Request& request = requests_[id - 1];
  world_.require(message.first_line == concat(request.method, ' ', request.target, " HTTP/1.1"), "request ",
                 id, " arrived as ", message.first_line);
  world_.require(request.source == Source::backend, "request ", id, " for a file reached a server");
  world_.require(message.field("upgrade") == (request.offers_upgrade ? "websocket" : ""), "request ", id,
                 " arrived with the wrong Upgrade");
  if (++request.times_seen > 1) world_.count_event("request is sent again");
  world_.require(request.times_seen == 1 || request.method != "POST", "POST ", id, " was sent twice");
  if (!request.is_streamed) {
    world_.require(request.sent_whole, "buffered request ", id, " reached a server before it was whole");
    world_.require(!message.is_chunked() && message.content_length().value_or(0) == request.upload.size(),
                   "buffered request ", id, " does not state its length");
  }
  return request;
}

void Ledger::check_request_body(const Request& request, const Message& message, bool whole) const {
  world_.require(whole ? request.upload == message.body : request.upload.starts_with(message.body),
                 "wrong bytes in upload ", request.id);
  world_.require(!whole || request.sent_whole, "unfinished request ", request.id, " was passed off as whole");
}

void Ledger::check_response(Request& request, const Message& response, size_t status) {
  if (!responses_.contains(request.id) && (status == 0 || !response.field("proxy-status").empty())) return;
  responses_.try_emplace(request.id, world_, request, response, status).first->second.check_body(response);
}

void Ledger::end(Request& request, Ending ending, const Message& response, size_t status) {
  check_response(request, response, status);
  const bool whole = ending == Ending::answered;
  const std::string_view error = response.field("proxy-status");
  if (whole && error.empty()) responses_.at(request.id).check_complete();
  const bool is_scripted_error = request.source == Source::error && status == request.status;
  world_.require(is_scripted_error || (status != 404 && status != 405), "request ", request.id, " got ",
                 status);
  request.succeeded = whole && (error.empty() || is_scripted_error);
  // Only a request that cannot be retried may fail because of bytes that an earlier response left behind.
  const bool is_repeatable = request.method != "POST" && !(request.is_streamed && request.has_upload());
  world_.require(!error.ends_with("http_protocol_error") || (request.got_stray_text && !is_repeatable),
                 "request ", request.id, " got a stray line as its response");
  if (request.source == Source::file && status >= 500)
    world_.count_event(concat("file request gets ", status));
  const std::string_view type = error.substr(error.find('=') + 1);
  record_ending(request, ending, whole && !error.empty() ? concat("error ", status, ' ', type) : "");
}

void Ledger::end_tunnel(Request& request, Ending ending) {
  request.succeeded = ending == (request.tunnel.closes_itself() ? Ending::answered : Ending::aborted);
  record_ending(request, ending, "");
}

void Ledger::record_ending(Request& request, Ending ending, std::string_view error) {
  const std::string_view name = kEndingNames[static_cast<size_t>(ending)];
  world_.trace("request ", request.id, " is ", name);
  world_.require(std::exchange(request.ending, ending) == Ending::none, "request ", request.id,
                 " ended twice");
  world_.require(request.succeeded || ending == Ending::declined || !world_.is_fault_free(),
                 "with no fault, request ", request.id, " was ", name, ' ', error);
  world_.count_event(error.empty() ? concat("request is ", name) : error);
  if (const auto response = responses_.extract(request.id)) {
    for (const std::string& kind : response.mapped().kinds()) world_.count_event(concat(kind, " is ", name));
  }
}

bool Ledger::has_response_in_progress(const Peer* client) const {
  return std::ranges::any_of(responses_, [&](const auto& entry) {
    return client == nullptr || requests_[entry.first - 1].client == client;
  });
}

void Ledger::count_during_responses(std::string_view event, const Peer* client) const {
  for (const auto& [id, response] : responses_) {
    if (client != nullptr && requests_[id - 1].client != client) continue;
    for (const std::string& kind : response.kinds()) world_.count_event(concat(event, " during ", kind));
  }
}

void Ledger::audit() const {
  for (const Request& request : requests_) {
    world_.require(request.ending != Ending::none, "request ", request.id, " never ended");
    world_.require(request.ending != Ending::declined || request.times_seen == 0, "request ", request.id,
                   " was declined, yet reached a server");
    // These faults can make proxyd give up on a server, or lose the request's body.
    const bool may_lose_upload = world_.allows(kServerStalls) || world_.allows(kWorkerStops) ||
                                 world_.allows(kTaskThrows) || world_.allows(kPoolFull) ||
                                 world_.allows(kPoolStaysFull) || world_.allows(kPoolSlow);
    world_.require(!request.was_cut_short || !request.succeeded || request.is_streamed || may_lose_upload,
                   "request ", request.id, " succeeded, but its server got only part of it");
    world_.require(request.times_seen <= 1 || !world_.is_fault_free(), "with no fault, request ", request.id,
                   " was sent again");
    const Tunnel& tunnel = request.tunnel;
    if (world_.is_fault_free() && request.opens_tunnel() && request.ending == Ending::answered)
      world_.require(tunnel.to_server.fin_received && tunnel.to_client.fin_received, "with no fault, tunnel ",
                     request.id, " lost bytes or a FIN");
  }
}

}  // namespace proxyd::sim
