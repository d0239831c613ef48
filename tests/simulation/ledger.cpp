#include "simulation/ledger.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "simulation/call_checks.h"

namespace proxyd::sim {
namespace {

constexpr std::array<std::string_view, 5> kEndingNames{"", "answered", "aborted", "declined", "abandoned"};

// The protocols of the configs that have been in force since the request was made.
std::span<const Protocol> protocols_during(const World& world, const Request& request) {
  return std::span(world.configs.protocols).subspan(request.first_config);
}

// A body that proxyd has begun to stream cannot be given the length that the new protocol needs. This is the
// only way in which a reload may fail a request.
bool is_caught_by_protocol_change(const World& world, const Request& request, size_t status) {
  const std::span<const Protocol> protocols = protocols_during(world, request);
  const auto streaming = std::ranges::find_if_not(protocols, needs_body_length);
  return status == 500 && request.is_streamed && request.has_upload() && !request.states_length &&
         request.times_seen == 0 && std::any_of(streaming, protocols.end(), needs_body_length);
}

}  // namespace

Request& Ledger::open(const Peer* client, Ability ability) {
  Request& request = requests_.emplace_back(generator_.generate(requests_.size() + 1, client, ability));
  world_.trace("request ", request.id, " is ", request.method, ' ', request.target, " with ",
               request.upload.size(), " bytes, for ", request.status, " with ", request.response_body.size());
  return request;
}

Request& Ledger::find(const Message& message) {
  const size_t id = to_number(message.field("x-id"));
  world_.require(id >= 1 && id <= requests_.size(), "a server got a request that no client made");
  Request& request = requests_[id - 1];
  world_.require(message.first_line == request_line(request.method, request.target), "request ", id,
                 " arrived as ", message.first_line);
  world_.require(request.source == Source::backend, "request ", id, " for a file reached a server");
  return request;
}

Request& Ledger::check_request_head(const Message& message, Protocol protocol) {
  Request& request = find(message);
  const size_t id = request.id;
  request.protocol = protocol;
  world_.require(std::ranges::count(protocols_during(world_, request), protocol) > 0, "request ", id,
                 " arrived in ", name_of(protocol), ", which no config has named since it was made");
  const bool has_upgrade = request.offers_upgrade && carries_upgrades(protocol);
  world_.require(message.field("upgrade") == (has_upgrade ? "websocket" : ""), "request ", id,
                 " arrived with the wrong Upgrade");
  if (request.call) check_call_head(world_, request, message);
  if (request.times_refused > 0)
    world_.count_event(request.call ? "refused call is sent again" : "refused request is sent again");
  if (++request.times_seen > 1) world_.count_event("request is sent again");
  world_.require(request.times_seen == 1 || request.method != "POST", "POST ", id, " was sent twice");
  if (!request.is_streamed || (needs_body_length(protocol) && !request.states_length)) {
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
  world_.require(message.trailers.empty(), "request ", request.id, " has trailers that no one sent");
}

void Ledger::check_response(Request& request, const Message& response, size_t status) {
  const bool is_proxyds =
      request.call ? response.field("x-id").empty() : !response.field("proxy-status").empty();
  if (!responses_.contains(request.id) && (status == 0 || is_proxyds)) return;
  responses_.try_emplace(request.id, world_, request, response, status).first->second.check_body(response);
}

void Ledger::end(Request& request, Ending ending, const Message& response, size_t status) {
  check_response(request, response, status);
  request.got_protocol_error = response.field("proxy-status").ends_with("http_protocol_error");
  if (request.call) return end_call(request, ending, response, status);
  const bool whole = ending == Ending::answered;
  const std::string_view error = response.field("proxy-status");
  if (whole && error.empty()) responses_.at(request.id).check_complete(response);
  const bool is_scripted_error = request.source == Source::error && status == request.status;
  world_.require(is_scripted_error || (status != 404 && status != 405), "request ", request.id, " got ",
                 status);
  request.succeeded =
      whole && (error.empty() || is_scripted_error || is_caught_by_protocol_change(world_, request, status));
  // Only a request that cannot be retried may fail because of bytes that an earlier response left behind.
  const bool is_repeatable = request.method != "POST" && !(request.is_streamed && request.has_upload());
  const bool is_malformed = request.got_malformed_response || has_malformed_connection_;
  world_.require(!request.got_protocol_error || is_malformed || (request.got_stray_text && !is_repeatable),
                 "request ", request.id, " got a stray line as its response");
  if (request.source == Source::file && status >= 500)
    world_.count_event(concat("file request gets ", status));
  const std::string_view type = error.substr(error.find('=') + 1);
  record_ending(request, ending, whole && !error.empty() ? concat("error ", status, ' ', type) : "");
}

// A call that proxyd ends with a grpc-status of its own counts as aborted.
void Ledger::end_call(Request& request, Ending ending, const Message& response, size_t status) {
  if (ending != Ending::answered) {
    request.succeeded = request.call->cancelled_at.has_value();
    return record_ending(request, ending, "");
  }
  const std::optional<size_t> own_status = check_call_status(world_, request, response, status);
  request.succeeded = own_status == expected_own_status(request);
  if (own_status) return record_ending(request, Ending::aborted, concat("grpc-status ", *own_status));
  responses_.at(request.id).check_complete(response);
  record_ending(request, ending, "");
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
