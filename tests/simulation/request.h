#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "simulation/call.h"
#include "simulation/world.h"

namespace proxyd::sim {

class Peer;

// How a request ended, as its client saw it.
enum class Ending : uint8_t {
  none,
  answered,   // the client got a whole response, or a tunnel ended cleanly in both directions
  aborted,    // the client could see that it got no whole response
  declined,   // the client was told that the request would not be processed
  abandoned,  // the client left
};

// What a client's version of HTTP lets it ask for, besides a response.
enum class Ability : uint8_t { none, upgrade, call };

// What should produce the response.
enum class Source : uint8_t {
  backend,
  file,
  error,  // proxyd's 404 or 405, on the route that has files and no backend
};

// The script and the progress of one direction of a tunnel.
struct TunnelDirection {
  enum class Fin : uint8_t { after_last_byte, after_peers_fin, never };

  std::string_view bytes;
  size_t early_size = 0;  // how many of the bytes are sent right behind the request or the 101
  Fin fin = Fin::after_last_byte;

  std::optional<size_t> fin_sent_after;  // the number of bytes that preceded the sender's FIN
  bool fin_received = false;             // the receiver got all the bytes, and then the FIN
};

// Both directions of the tunnel that follows a 101.
struct Tunnel {
  // Whether the two scripts lead to a FIN in each direction. Otherwise only the idle timeout ends the tunnel.
  bool closes_itself() const;

  TunnelDirection to_server;
  TunnelDirection to_client;
  Instant last_write;  // these two times cover both peers
  Instant last_read;
};

// A part of a file.
struct Range {
  size_t offset = 0;
  size_t size = 0;
};

// The script of one request and its response, and how far both have come.
struct Request {
  bool is_head() const { return method == "HEAD"; }
  bool has_upload() const { return method == "POST" || method == "PUT"; }
  bool opens_tunnel() const { return status == 101; }
  bool response_has_body() const { return !is_head() && status != 204 && !opens_tunnel(); }
  bool is_event_stream() const { return content_type == "text/event-stream"; }
  // Whether the response must say that it is live, because its type does not.
  bool forbids_buffering() const { return is_live && !is_event_stream(); }
  // The header fields that do not depend on the HTTP version.
  std::vector<std::pair<std::string_view, std::string>> fields() const;

  size_t id = 0;
  const Peer* client = nullptr;  // identifies the client's connection
  Instant opened_at;
  size_t first_config = 0;  // the index of the config that was in force then
  std::string_view method;
  std::string target;
  std::string_view accept_encoding;
  std::string range_field;
  bool logs_in = false;  // with NTLM, which reserves the backend connection for this client
  bool is_streamed = false;
  bool states_length = false;  // the client sends Content-Length
  bool offers_upgrade = false;
  std::string_view upload;

  Source source = Source::backend;
  size_t status = 0;
  std::string_view content_type;
  bool is_live = false;            // the response's head tells proxyd not to spool it
  std::string_view response_body;  // the server's body, or the whole file
  std::vector<Range> ranges;       // the parts of the file that a 206 holds
  Tunnel tunnel;
  std::unique_ptr<Call> call;  // null unless this is a gRPC call

  bool sent_whole = false;
  bool answered_whole = false;  // a server has sent its whole response
  size_t times_seen = 0;        // how often the request has reached a server
  size_t times_refused = 0;     // how often an HTTP/2 server has read its head, and not acted on it
  Protocol protocol{};          // of the last server that it reached
  bool got_malformed_response = false;
  bool got_protocol_error = false;  // proxyd told the client that the response was malformed
  bool got_stray_text = false;      // a server sent text that is not HTTP ahead of its response
  bool was_cut_short = false;       // proxyd closed cleanly in mid-upload, on a server that had accepted it
  size_t bytes_received = 0;        // counts the response's body after decoding
  std::function<void()> on_bytes_received;
  Ending ending = Ending::none;
  bool succeeded = false;  // the request ended as it should with no fault
};

// Draws the requests of one seed. Files, upgrades and calls occur in only some seeds, so that the other seeds
// put their whole load on the backend.
class RequestGenerator {
 public:
  explicit RequestGenerator(World& world) : world_(world) {}

  Request generate(size_t id, const Peer* client, Ability ability);

 private:
  std::string_view make_body();
  void draw_backend_response(Request& request);
  void draw_upgrade(Request& request);
  void draw_call_request(Request& request);
  void draw_file_route(Request& request);
  void draw_ranges(Request& request);

  World& world_;
  bool uses_files_ = world_.rng.one_in(2);
  bool uses_upgrades_ = world_.rng.one_in(2);
  bool uses_calls_ = world_.protocol == Protocol::http2 && !world_.rng.one_in(4);
  size_t bodies_ = 0;
};

}  // namespace proxyd::sim
