#include "simulation/request.h"

#include <algorithm>

#include "simulation/content.h"

namespace proxyd::sim {
namespace {

using Fin = TunnelDirection::Fin;

// Bodies start this far apart in the noise, so that no two have the same bytes.
constexpr size_t kBodySpacing = 1009;
constexpr std::string_view kText = "text/plain; charset=utf-8";

}  // namespace

bool Tunnel::closes_itself() const {
  return to_server.fin != Fin::never && to_client.fin != Fin::never &&
         (to_server.fin == Fin::after_last_byte || to_client.fin == Fin::after_last_byte);
}

std::vector<std::pair<std::string_view, std::string>> Request::fields() const {
  std::vector<std::pair<std::string_view, std::string>> fields{{"x-id", concat(id)}};
  if (logs_in) fields.emplace_back("authorization", "NTLM abc");
  if (!accept_encoding.empty()) fields.emplace_back("accept-encoding", accept_encoding);
  if (!range_field.empty()) fields.emplace_back("range", range_field);
  if (call) fields.insert(fields.end(), {{"content-type", std::string(content_type)}, {"te", "trailers"}});
  if (call && call->timeout) fields.emplace_back("grpc-timeout", concat(*call->timeout / 1ms, 'm'));
  return fields;
}

Request RequestGenerator::generate(size_t id, const Peer* client, Ability ability) {
  Rng& rng = world_.rng;
  Request request{.id = id,
                  .client = client,
                  .opened_at = world_.now(),
                  .first_config = world_.configs.protocols.size() - 1};
  request.method = rng.pick<std::string_view>({"GET", "GET", "HEAD", "POST", "POST", "PUT"});
  request.logs_in = rng.one_in(12);
  request.is_streamed = rng.one_in(3) && !(world_.resends_every_refusal && request.has_upload());
  request.target = concat(request.is_streamed ? "/streamed/" : "/buffered/", id);
  request.accept_encoding = rng.pick<std::string_view>({"", "gzip", "br", "zstd", "gzip, br, zstd"});
  draw_backend_response(request);
  if (ability == Ability::call && uses_calls_ && !rng.one_in(3)) {
    draw_call_request(request);
    return request;
  }
  if (ability == Ability::upgrade && uses_upgrades_ && rng.one_in(2)) draw_upgrade(request);
  if (uses_files_ && !rng.one_in(3)) draw_file_route(request);
  if (request.has_upload()) request.upload = make_body();
  return request;
}

std::string_view RequestGenerator::make_body() {
  return noise().substr(++bodies_ * kBodySpacing, world_.body_size());
}

void RequestGenerator::draw_backend_response(Request& request) {
  Rng& rng = world_.rng;
  request.status = rng.pick<size_t>({200, 200, 200, 200, 204, 500});
  request.content_type = rng.one_in(4) ? "image/png" : kText;
  request.is_live = rng.one_in(4);
  if (request.is_live && rng.one_in(3)) request.content_type = "text/event-stream";
  request.response_body = make_body();
}

void RequestGenerator::draw_upgrade(Request& request) {
  Rng& rng = world_.rng;
  request.offers_upgrade = true;
  if (request.is_head() || rng.one_in(2)) request.method = "GET";
  if (rng.one_in(4) || !world_.protocol || !carries_upgrades(*world_.protocol)) {
    request.status = rng.pick<size_t>({200, 426});
    return;
  }
  request.status = 101;
  for (TunnelDirection* direction : {&request.tunnel.to_server, &request.tunnel.to_client}) {
    direction->bytes = make_body();
    if (rng.one_in(2)) direction->early_size = std::min(direction->bytes.size(), world_.piece_size());
    if (rng.one_in(3)) direction->fin = rng.one_in(4) ? Fin::never : Fin::after_peers_fin;
  }
}

// A call streams on any route, whatever the route says of buffering.
void RequestGenerator::draw_call_request(Request& request) {
  Rng& rng = world_.rng;
  request.call = std::make_unique<Call>(draw_call(world_, make_body(), request.response_body));
  request.method = "POST";
  request.upload = request.call->upload;
  request.is_streamed = true;
  request.status = 200;
  request.content_type = rng.pick<std::string_view>({"application/grpc", "application/grpc+proto"});
  request.is_live = false;
  request.response_body = request.call->response;
  if (!rng.one_in(6)) return;
  const auto route = rng.pick<std::string_view>({kFilesOrBuffered, kFilesOrStreamed, kFilesOnly, "/nowhere"});
  request.target = concat(route, '/', request.id);
  if (route != kFilesOrBuffered && route != kFilesOrStreamed) request.source = Source::error;
}

void RequestGenerator::draw_file_route(Request& request) {
  Rng& rng = world_.rng;
  const bool has_backend = request.offers_upgrade || !rng.one_in(3);
  const std::string_view with_backend = request.is_streamed ? kFilesOrStreamed : kFilesOrBuffered;
  const std::string_view route = has_backend ? with_backend : kFilesOnly;
  if (rng.one_in(2)) request.method = "GET";
  // One of the larger files that suit the seed's scale, or sometimes any smaller file.
  const size_t count = std::ranges::upper_bound(kFileSizes, 3 * world_.scale()) - kFileSizes.begin();
  const size_t size = kFileSizes[rng.between(rng.one_in(4) ? 0 : count - 4, count - 1)];
  const bool exists = !rng.one_in(5);
  request.target = concat(route, '/', exists ? file_name(size) : "missing.txt", '?', request.id);
  if (exists && !request.has_upload() && !request.offers_upgrade) {
    request.source = Source::file;
    request.status = 200;
    request.content_type = kText;
    request.is_live = false;
    request.response_body = file_content(size);
    if (!request.is_head() && size > 1 && rng.one_in(3)) draw_ranges(request);
  } else if (!has_backend) {
    request.source = Source::error;
    request.status = request.has_upload() ? 405 : 404;
  }
}

void RequestGenerator::draw_ranges(Request& request) {
  Rng& rng = world_.rng;
  const size_t size = request.response_body.size();
  const size_t first = rng.between(1, size - 1);
  const size_t last = rng.between(first, size - 1);
  request.status = 206;
  if (rng.one_in(6)) {
    request.status = 416;
    request.range_field = concat("bytes=", size, '-');
  } else if (rng.one_in(3)) {
    const size_t prefix_size = rng.between(1, first);
    request.ranges = {{first, last - first + 1}, {0, prefix_size}};
    request.range_field = concat("bytes=", first, '-', last, ",0-", prefix_size - 1);
  } else if (rng.one_in(2)) {
    request.ranges = {{first, last - first + 1}};
    request.range_field = concat("bytes=", first, '-', last);
  } else {
    request.ranges = {{first, size - first}};
    request.range_field = rng.one_in(2) ? concat("bytes=", first, '-') : concat("bytes=-", size - first);
  }
}

}  // namespace proxyd::sim
