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

// Only a backend may end a line with a bare LF.
std::optional<std::string_view> take_framing_line(std::string_view& rest, Sender sender) {
  if (!contains(rest, "\n")) return {};
  std::string_view line = take_until(rest, '\n');
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  } else if (sender == Sender::client) {
    return {};
  }
  return line;
}

std::optional<uint64_t> take_size_line(std::string_view& rest, Sender sender) {
  const std::string_view line = take_framing_line(rest, sender).value_or("");
  uint64_t size = 0;
  const auto [digits_end, error] = std::from_chars(line.begin(), line.end(), size, 16);
  const std::string_view after = trim({digits_end, line.end()});
  if (error != std::errc() || !http::is_field_text(line) || !(after.empty() || after.starts_with(';')))
    return {};
  return size;
}

// RFC 9112, section 7.1, up to the trailers, and with space allowed after a size.
std::optional<std::string> take_chunks(std::string_view& rest, Sender sender) {
  std::string data;
  bool has_bare_lf = false;
  while (true) {
    has_bare_lf |= rest.find(kLineEnd) + 1 != rest.find('\n');
    const std::optional<uint64_t> size = take_size_line(rest, sender);
    if (!size) break;
    if (*size == 0) return data;
    data += take_piece(rest, *size);
    if (rest.starts_with('\n') && !std::exchange(has_bare_lf, true) && data.ends_with('\r')) break;
    if (take_framing_line(rest, sender) != std::string_view()) break;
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
