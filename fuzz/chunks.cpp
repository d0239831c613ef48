// A chunked body, in any split, has the bytes and the end that a plain reading of the grammar gives it. What
// is written as chunks reads back equal.
#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using http1::Delimiter;
using http1::Sender;

constexpr std::string_view kLineEnd = "\r\n";
// The decoder may refuse a chunk's line that is longer.
constexpr size_t kLongestSureLine = 4000;

std::optional<uint64_t> take_size_line(std::string_view& rest, Sender sender) {
  if (!contains(rest, kLineEnd)) return {};
  const std::string_view line = take_piece(rest, rest.find(kLineEnd));
  rest.remove_prefix(kLineEnd.size());
  uint64_t size = 0;
  const auto [digits_end, error] = std::from_chars(line.begin(), line.end(), size, 16);
  const std::string_view after(digits_end, line.end());
  const bool is_bare = sender == Sender::backend ? trim(after).empty() : after.empty();
  if (error != std::errc() || has_control(line, "\t") || !(is_bare || trim(after).starts_with(';')))
    return {};
  return size;
}

// RFC 9112, section 7.1, up to the trailers.
std::optional<std::string> take_chunks(std::string_view& rest, Sender sender) {
  std::string data;
  while (const std::optional<uint64_t> size = take_size_line(rest, sender)) {
    if (*size == 0) return data;
    data += take_piece(rest, *size);
    if (take_piece(rest, kLineEnd.size()) != kLineEnd) break;
  }
  return {};
}

Body decode(Feed& feed, Sender sender, size_t max_trailers = kMaxHeader) {
  return read_body(feed, sender, Delimiter::chunks, {.has_body = true}, max_trailers);
}

void check_round_trip(const Body& body, size_t piece) {
  Chain out;
  write_body(out, body, Delimiter::chunks, piece);
  const std::string bytes = out.to_string();
  Feed feed(bytes, kAllAtOnce);
  PROXYD_CHECK(decode(feed, Sender::client, bytes.size()) == body && feed.unread() == 0);
}

void check_body_from(Sender sender, std::string_view bytes) {
  Feed at_once(bytes, kAllAtOnce);
  const Body body = decode(at_once, sender);
  for (const size_t piece : piece_sizes(bytes)) {
    Feed feed(bytes, piece);
    PROXYD_CHECK(decode(feed, sender) == body && (!body.whole || feed.unread() == at_once.unread()));
  }

  std::string_view rest = bytes;
  const std::optional<std::string> data = take_chunks(rest, sender);
  if (data && rest.starts_with(kLineEnd) && bytes.size() <= kLongestSureLine) PROXYD_CHECK(body.whole);
  if (!body.whole) return;
  while (!http1::take_line(rest).empty()) {
  }
  PROXYD_CHECK(data == body.bytes && rest.size() == at_once.unread());
  for (const auto& trailer : body.trailers)
    PROXYD_CHECK(http::identify(trailer.first) == http::FieldId::other);
  check_round_trip(body, kAllAtOnce);
}

}  // namespace

void check_input(std::string_view bytes) {
  check_body_from(Sender::client, bytes);
  check_body_from(Sender::backend, bytes);
  check_round_trip({.bytes = std::string(bytes), .whole = true}, piece_sizes(bytes).back());
}

}  // namespace proxyd::fuzz
