// Any split of a server's frames gives the same responses, and each can be sent on to any client. Uploads
// leave in order, as fast as flow control allows and no faster. A server can send little more than it was
// granted.
//
// Few mutations leave a frame's length right, so the input is a script. Each line is a letter, a stream's
// digit (1 for the first that was opened), a character of flags, and an argument.
//
//   The server                                 proxyd
//   h  HEADERS: `name value|name value`        O  opens a stream: flag 1 for a body, 2 for HEAD
//   d  DATA of this size                       D  sends this many bytes
//   r  RST_STREAM with this code               E  ends the body: flag 1 for trailers
//   w  WINDOW_UPDATE by this much              G  grants up to this much
//   s  SETTINGS: a key and a value, or none    N  narrows the stream
//   g  GOAWAY with this code                   A  abandons the stream
//   f  a frame: its type's digit, its payload  P  produces
//   *  the rest of the input, as it is
//
// An input that is an HTTP/1 request is sent to proxyd's own server, and must arrive as it was.
#include <memory>

#include "protocol/http2/client_session.h"
#include "support/clients.h"
#include "support/http2_ledger.h"

namespace proxyd::fuzz {
namespace {

constexpr size_t kMostStreams = 9;
constexpr size_t kLargestFrame = 16 * kKiB;
constexpr size_t kMostBodyBytes = 192 * kKiB;  // in a whole script, so that it runs quickly

struct Step {
  explicit Step(std::string_view line) {
    const std::string_view front = take_piece(line, 3);
    letter = front.empty() ? ' ' : front[0];
    stream = front.size() > 1 && is_digit(front[1]) ? front[1] - '0' : 0;
    flags = front.size() > 2 ? static_cast<uint8_t>(front[2] - '0') : 0;
    argument = trim(line);
  }

  uint32_t id() const { return stream == 0 ? 0 : 2 * stream - 1; }
  uint32_t number() const { return static_cast<uint32_t>(parse_decimal(argument).value_or(0)); }

  char letter;
  uint32_t stream;
  uint8_t flags;
  std::string_view argument;
};

std::string frame(uint8_t type, uint8_t flags, uint32_t id, std::string_view payload) {
  return concat(big_endian(payload.size(), 3), big_endian(type, 1), big_endian(flags, 1), big_endian(id, 4),
                payload);
}

std::string header_block(std::string_view text) {
  const auto literal = [](std::string_view part) {
    part = part.substr(0, 126);
    return concat(static_cast<char>(part.size()), part);
  };
  std::string block;
  while (!text.empty()) {
    std::string_view field = take_until(text, '|');
    const std::string_view name = take_until(field, ' ');
    block += concat('\0', literal(name), literal(field));
  }
  return block;
}

std::string setting(std::string_view text) {
  if (text.empty()) return {};
  const uint64_t key = parse_decimal(take_until(text, ' ')).value_or(0);
  return big_endian(key, 2) + big_endian(parse_decimal(text).value_or(0), 4);
}

// The bytes repeat at an odd interval, so that a piece that is lost or out of place shows.
std::string_view filler(size_t offset, size_t size) {
  static const std::string kBytes = [] {
    std::string bytes(kMostBodyBytes, '\0');
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
    return bytes;
  }();
  return std::string_view(kBytes).substr(offset, size);
}

// What a stream's user has learnt.
struct Outcome {
  std::vector<Response> heads;
  Body body;
  const http::Fault* fault = nullptr;
  std::optional<http2::RequestStream::Reset> reset;
  bool operator==(const Outcome&) const = default;
};

// Like an attempt, this looks at its stream only when it is told of a change.
struct Call : Pinned {
  Call(uint32_t stream_id, bool is_head, bool with_body)
      : id(stream_id), to_head(is_head), is_sending(with_body) {}

  void note_change() { has_changed = true; }
  bool has_final_head() const { return !outcome.heads.empty() && outcome.heads.back().status >= 200; }
  bool is_live() const { return !wire.closed() && wire.fault() == nullptr; }

  uint32_t id;
  bool to_head;
  bool is_sending;
  bool has_changed = false;
  size_t uploaded = 0;
  size_t allowed = 0;  // at least as much as the server has been allowed to send
  Outcome outcome;
  Arena arena;
  http2::RequestStream wire{arena, to_head, kMaxHeader, Callback::to<&Call::note_change>(this)};
};

void read_changes(Call& call) {
  Outcome& outcome = call.outcome;
  bool is_news = false;
  while (const http::ResponseHead* head = call.wire.response().take_head()) {
    PROXYD_CHECK(!call.has_final_head() && !head->opens_tunnel());
    outcome.heads.push_back(Response::of(*head));
    is_news = true;
  }
  for (Slice bytes; !(bytes = call.wire.take_data()).empty(); is_news = true) {
    PROXYD_CHECK(call.has_final_head() && outcome.heads.back().has_body && !outcome.body.whole);
    outcome.body.bytes += bytes.view();
    PROXYD_CHECK(outcome.body.bytes.size() <= outcome.heads.back().length.value_or(UINT64_MAX));
  }
  // nghttp2 passes on the frame that breaks a window.
  PROXYD_CHECK(outcome.body.bytes.size() <= call.allowed + kLargestFrame);
  PROXYD_CHECK(call.wire.response_ended() ? call.has_final_head() : !outcome.body.whole);
  is_news |= std::exchange(outcome.body.whole, call.wire.response_ended()) != call.wire.response_ended();
  is_news |= call.wire.closed() && !outcome.reset;
  if (outcome.body.whole) outcome.body.trailers = list_of(call.wire.response().trailers());
  if (call.wire.closed()) outcome.reset = call.wire.reset();
  outcome.fault = call.wire.fault();
  PROXYD_CHECK(std::exchange(call.has_changed, false) || !is_news);
}

class Run {
 public:
  explicit Run(size_t piece) : piece_(piece) {
    produce();
    receive(frame(NGHTTP2_SETTINGS, 0, 0, {}));
  }

  std::vector<std::pair<Outcome, bool>> play(std::string_view script) {
    while (!script.empty() && !script.starts_with('*')) {
      const Step step(take_until(script, '\n'));
      if (step.letter == 'O') open(step);
      if (step.letter == 'P') produce();
      if (step.stream - 1 < calls_.size() && calls_[step.stream - 1]) act(step, calls_[step.stream - 1]);
      receive(frame_of(step));
    }
    receive(script.substr(script.empty() ? 0 : 1));
    produce();
    for (std::unique_ptr<Call>& call : calls_) {
      if (call) abandon(call);
    }
    produce();
    return outcomes_;
  }

 private:
  size_t take_bytes(size_t wanted) {
    const size_t size = std::min(wanted, bytes_left_);
    bytes_left_ -= size;
    return size;
  }

  std::string frame_of(const Step& step) {
    const std::string number = big_endian(step.number(), 4);
    const auto make = [&step](uint8_t type, std::string_view payload, uint8_t flipped = 0) {
      return frame(type, step.flags ^ flipped, step.id(), payload);
    };
    switch (step.letter) {
      case 'h': return make(NGHTTP2_HEADERS, header_block(step.argument), NGHTTP2_FLAG_END_HEADERS);
      case 'd': return make(NGHTTP2_DATA, filler(1, take_bytes(step.number() % (kLargestFrame + 2))));
      case 'r': return make(NGHTTP2_RST_STREAM, number);
      case 'w': return make(NGHTTP2_WINDOW_UPDATE, number);
      case 's': return make(NGHTTP2_SETTINGS, setting(step.argument));
      case 'g': return frame(NGHTTP2_GOAWAY, 0, 0, big_endian(step.id(), 4) + number);
      case 'f':
        if (step.argument.empty()) return {};
        return make(static_cast<uint8_t>(step.argument[0] - '0'), step.argument.substr(1));
      default: return {};
    }
  }

  void open(const Step& step) {
    if (calls_.size() == kMostStreams || !session_.takes_streams()) return;
    auto call = std::make_unique<Call>(2 * calls_.size() + 1, (step.flags & 2) != 0, (step.flags & 1) != 0);
    http::RequestHead head(call->arena);
    head.method = call->to_head ? "HEAD" : "POST";
    head.target = "/";
    head.framing.has_body = call->is_sending;
    call->allowed = ledger_.first_receive_window();
    if (!session_.submit(call->wire, head, {.default_authority = "a"})) return session_.abandon(call->wire);
    calls_.push_back(std::move(call));
  }

  void act(const Step& step, std::unique_ptr<Call>& call) {
    if (step.letter == 'D' && call->is_sending) {
      const std::string_view bytes = filler(call->uploaded, take_bytes(step.number()));
      call->uploaded += bytes.size();
      if (!bytes.empty()) session_.send_data(call->wire, Slice::copy_of(bytes));
    }
    if (step.letter == 'E' && std::exchange(call->is_sending, false)) {
      http::Fields trailers(call->arena);
      if ((step.flags & 1) != 0) trailers.add("Sum", "1");
      session_.send_end(call->wire, trailers);
    }
    if (step.letter == 'G') grant(*call, step.number());
    if (step.letter == 'N') session_.narrow(call->wire);
    if (step.letter == 'A') abandon(call);
  }

  void grant(Call& call, size_t credit) {
    produce();
    if (session_.is_broken() || !call.is_live() || !call.has_final_head() || call.outcome.body.whole) return;
    const int64_t before = ledger_.receive_window(call.id);
    const size_t wanted = session_.window_wanted(call.wire);
    PROXYD_CHECK(wanted <= kBulkSize && (wanted > 0 || before > 0));
    const size_t window = std::min(wanted, credit);
    if (window == 0) return;
    session_.grant(call.wire, window);
    call.allowed += window;
    produce();
    if (ledger_.is_between_frames())
      PROXYD_CHECK(ledger_.receive_window(call.id) == std::max(before, static_cast<int64_t>(window)));
  }

  // The call is freed, so that a sanitizer sees any later use of it.
  void abandon(std::unique_ptr<Call>& call) {
    if (!call->wire.closed()) abandoned_.emplace_back(call->id, ledger_.stream(call->id).upload.size());
    session_.abandon(call->wire);
    // nghttp2 drops the piece that takes a body past its length, so what came before depends on the split.
    if (!call->outcome.body.whole) call->outcome.body.bytes.clear();
    outcomes_.emplace_back(std::move(call->outcome), call->to_head);
    call.reset();
  }

  void receive(std::string_view bytes) {
    ledger_.note_from_server(bytes);
    const size_t piece = piece_ + bytes.size() / 64;
    while (!bytes.empty()) session_.receive(Slice::copy_of(take_piece(bytes, piece)));
    for (const std::unique_ptr<Call>& call : calls_) {
      if (call) read_changes(*call);
    }
  }

  void produce() {
    Chain out;
    session_.produce(out);
    ledger_.note_from_proxyd(out.to_string());
    size_t unsent = 0;
    for (const std::unique_ptr<Call>& call : calls_) {
      if (!call) continue;
      read_changes(*call);
      check_upload(*call);
      unsent += call->wire.unsent();
    }
    PROXYD_CHECK(session_.queued() == unsent && !(session_.is_broken() && session_.takes_streams()));
    for (const auto& [id, size] : abandoned_) PROXYD_CHECK(ledger_.stream(id).upload.size() == size);
  }

  void check_upload(const Call& call) {
    const Http2Ledger::Stream& sent = ledger_.stream(call.id);
    PROXYD_CHECK(sent.upload == filler(0, sent.upload.size()) && sent.is_ended == call.wire.request_sent());
    PROXYD_CHECK(!sent.is_ended || (!call.is_sending && sent.upload.size() == call.uploaded));
    PROXYD_CHECK(sent.is_opened == call.wire.head_sent());
    if (session_.is_broken()) return;
    // A response that proxyd refuses must not look like no answer, or its request might be sent again.
    const bool is_answered = call.wire.fault() != nullptr || !call.outcome.heads.empty();
    if (sent.is_reset) PROXYD_CHECK(call.wire.closed() && is_answered);
    if (call.wire.fault() != nullptr) PROXYD_CHECK(call.wire.closed());
    if (!call.is_live() || !sent.is_opened || sent.is_ended) return;
    PROXYD_CHECK(sent.upload.size() + call.wire.unsent() == call.uploaded);
    const int64_t window = std::min(ledger_.send_window(0), ledger_.send_window(call.id));
    PROXYD_CHECK(window <= 0 || (call.wire.unsent() == 0 && call.is_sending));
    const int64_t room = std::min(window, ledger_.send_window(0) - static_cast<int64_t>(session_.queued()));
    PROXYD_CHECK(static_cast<int64_t>(session_.send_window(call.wire)) == std::max<int64_t>(room, 0));
  }

  size_t piece_;
  size_t bytes_left_ = kMostBodyBytes;
  http2::ClientSession session_;
  Http2Ledger ledger_;
  std::vector<std::unique_ptr<Call>> calls_;
  std::vector<std::pair<uint32_t, size_t>> abandoned_;  // each stream, and how much it had uploaded
  std::vector<std::pair<Outcome, bool>> outcomes_;      // each with whether the request was a HEAD
};

size_t size_of(const FieldList& fields) {
  size_t size = 0;
  for (const auto& [name, value] : fields) size += name.size() + value.size() + 4;
  return size;
}

void check_outcome(const Outcome& outcome, bool to_head) {
  size_t size = 0;
  for (Response response : outcome.heads) {
    size += size_of(response.fields);
    if (response.has_body) response.body = outcome.body;
    // The head of a response that was cut off has been sent too.
    if (response.has_body && !response.body.whole) response.length.reset();
    response.body.whole = true;
    check_sent_to_any_client(response, {.head = to_head});
  }
  PROXYD_CHECK(size <= kMaxHeader && size_of(outcome.body.trailers) <= kMaxHeader);
}

// proxyd's server puts cookies together, so only their bytes are compared.
Request as_in_http2(Request request) {
  request.fields = in_lower_case(without_upgrade(request.fields));
  std::string cookies;
  std::erase_if(request.fields, [&cookies](const auto& field) {
    if (field.first == "cookie") cookies += field.second;
    return field.first == "cookie";
  });
  std::erase_if(cookies, [](char c) { return c == ';' || is_blank(c); });
  request.fields.emplace_back("cookie", cookies);
  request.body.trailers = in_lower_case(request.body.trailers);
  if (request.authority.empty()) request.authority = "default";
  return request;
}

void check_sent_to_server(const Request& request) {
  Call call(1, request.method == "HEAD", false);
  http::RequestHead head(call.arena);
  request.fill(head);
  http2::ClientSession session;
  PROXYD_CHECK(session.submit(call.wire, head, {.default_authority = "default"}));
  if (head.framing.has_body) {
    if (!request.body.bytes.empty()) session.send_data(call.wire, Slice::copy_of(request.body.bytes));
    http::Fields trailers(call.arena);
    add_all(request.body.trailers, trailers);
    session.send_end(call.wire, trailers);
  }
  Chain out;
  session.produce(out);
  session.abandon(call.wire);

  // HTTP/2 counts 32 bytes more for each field.
  Http2Server server(16 * kMaxHeader);
  server.session().receive(out.to_string(), {});
  Http2Server::Exchange& exchange = server.exchanges().at(0);
  PROXYD_CHECK(exchange.stream.request().fault() == nullptr && exchange.stream.request().has_head());
  Request arrived = Request::of(exchange.head);
  arrived.body = {.trailers = list_of(exchange.stream.request().trailers()),
                  .whole = exchange.stream.request_ended()};
  while (exchange.stream.unread() > 0)
    arrived.body.bytes += server.session().read_body(exchange.stream, kBulkSize).view();
  PROXYD_CHECK(as_in_http2(arrived) == as_in_http2(request));
}

}  // namespace

void check_input(std::string_view bytes) {
  const auto outcomes = Run(kAllAtOnce).play(bytes);
  for (const size_t piece : piece_sizes(bytes)) PROXYD_CHECK(Run(piece).play(bytes) == outcomes);
  for (const auto& [outcome, to_head] : outcomes) check_outcome(outcome, to_head);

  Feed feed(bytes, kAllAtOnce);
  const std::vector<Request> requests = read_requests(feed);
  if (!requests.empty() && requests.front().body.whole) check_sent_to_server(requests.front());
}

}  // namespace proxyd::fuzz
