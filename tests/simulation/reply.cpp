#include "simulation/reply.h"

#include "simulation/message.h"

namespace proxyd::sim {
namespace {

using Framing = MessageReader::Framing;
using Then = Reply::Then;

// Returns false if the body's framing is broken.
bool append_body(World& world, const Request& request, Framing framing, Reply& reply) {
  const auto append = [&](std::string_view part) {
    reply.bytes += framing == Framing::chunks ? to_chunks(world, part) : part;
  };
  reply.pause_for = draw_pause(world, request);
  append(request.response_body.substr(0, reply.pause_for));
  if (reply.pause_for > 0) reply.pause_after = reply.bytes.size();
  append(request.response_body.substr(reply.pause_for));
  if (framing != Framing::chunks) return true;
  const bool is_broken = world.injects(kServerBreaksChunk);
  reply.bytes += last_chunk(is_broken);
  return !is_broken;
}

void finish_101(World& world, const Request& request, Reply& reply) {
  reply.bytes += "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
  reply.whole_after = reply.bytes.size();
  reply.then = Then::tunnel;
  if (reply.maybe_cut_short(world, /*runs_to_close=*/true)) return;
  reply.early_bytes = request.tunnel.to_client.bytes.substr(0, request.tunnel.to_client.early_size);
}

void finish_response(World& world, const Request& request, bool must_close, Reply& reply) {
  reply.bytes += concat("Content-Type: ", request.content_type, "\r\n");
  if (request.forbids_buffering()) reply.bytes += "X-Accel-Buffering: no\r\n";
  const Framing framing =
      world.rng.pick({Framing::length, Framing::length, Framing::chunks, Framing::chunks, Framing::close});
  const bool closes = framing == Framing::close || must_close || world.rng.one_in(8);
  if (closes) reply.bytes += "Connection: close\r\n";
  reply.then = closes || world.injects(kServerDropsIdle) ? Then::close : Then::next_request;
  if (request.status != 204 && framing == Framing::length) {
    reply.bytes += concat("Content-Length: ", request.response_body.size(), "\r\n");
    reply.declares_empty_body = request.response_body.empty();
  }
  if (request.status != 204 && framing == Framing::chunks) reply.bytes += "Transfer-Encoding: chunked\r\n";
  reply.bytes += "\r\n";
  if (!request.response_has_body() || append_body(world, request, framing, reply))
    reply.whole_after = reply.bytes.size();
  const bool runs_to_close = framing == Framing::close;
  // If the forged response came after the next request, it would fool any proxy.
  if (!reply.maybe_cut_short(world, runs_to_close) && !runs_to_close && world.injects(kServerExceeds))
    reply.excess = kForgedResponse;
}

}  // namespace

bool Reply::maybe_cut_short(World& world, bool runs_to_close) {
  const bool withholds = world.injects(kServerWithholds);
  if (!withholds && !world.injects(kServerTruncates)) return false;
  bytes.resize(withholds ? 0 : world.rng.between(1, bytes.size() - 1));
  // If the body runs to the close, no proxy could tell a clean close from the body's end.
  then = world.rng.pick({runs_to_close ? Then::reset : Then::close, Then::reset, Then::silence});
  is_cut_short = true;
  return true;
}

size_t draw_pause(World& world, const Request& request) {
  const size_t size = request.response_has_body() ? request.response_body.size() : 0;
  return request.is_live && size > 0 ? world.rng.between(1, size) : 0;
}

Reply compose_http1_reply(World& world, const Request& request, bool must_close) {
  Reply reply;
  if (world.rng.one_in(8)) reply.bytes = "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n";
  reply.bytes += concat("HTTP/1.1 ", request.status, " Status\r\nX-Id: ", request.id, "\r\n");
  request.opens_tunnel() ? finish_101(world, request, reply)
                         : finish_response(world, request, must_close, reply);
  return reply;
}

}  // namespace proxyd::sim
