#include "protocol/http1/body_decoder.h"

#include <algorithm>

#include "protocol/http1/field_parser.h"

namespace proxyd::http1 {
namespace {

constexpr size_t kLongestChunkLine = 4 * kKiB;
constexpr size_t kLargestJoinedChunk = 32 * kKiB;
constexpr uint64_t kNoEnd = ByteSize::unlimited().bytes;

}  // namespace

void BodyDecoder::begin(Delimiter delimiter, const http::Framing& framing, uint64_t max_trailers) {
  delimiter_ = delimiter;
  max_trailers_ = max_trailers;
  remaining_ = delimiter == Delimiter::chunks ? 0 : framing.content_length.value_or(kNoEnd);
  if (framing.has_body) state_ = delimiter == Delimiter::chunks ? State::size_start : State::data;
}

Slice BodyDecoder::decode(Slice& input, size_t most) {
  if (state_ != State::data) read_chunk_framing(input);
  if (state_ == State::trailers) read_trailers(input);
  return state_ == State::data ? take_data(input, most) : Slice();
}

Slice BodyDecoder::decode_joined(Slice& input) {
  Slice first = decode(input, input.size());
  if (delimiter_ != Delimiter::chunks || first.empty() || first.size() > kLargestJoinedChunk) return first;
  Slice next = decode(input, input.size());
  if (next.empty()) return first;
  Slice joined = Slice::with_room(first.size() + next.size() + input.size());
  joined.append(first.view());
  for (; !next.empty(); next = decode(input, input.size())) joined.append(next.view());
  return joined;
}

void BodyDecoder::end_input() {
  if (delimiter_ == Delimiter::close) state_ = State::ended;
}

// Asks for one byte more than the body has left, so that any bytes sent past its end are noticed.
size_t BodyDecoder::receive_size() const {
  return delimiter_ == Delimiter::length ? std::clamp<uint64_t>(remaining_ + 1, kSmallSize, kBulkSize)
                                         : kBulkSize;
}

Slice BodyDecoder::take_data(Slice& input, size_t most) {
  Slice data = input.take_front(std::min<uint64_t>(remaining_, most));
  remaining_ -= data.size();
  framing_size_ = 0;
  if (remaining_ > 0) return data;
  state_ = delimiter_ == Delimiter::chunks ? State::data_cr : State::ended;
  data_ends_in_cr_ = data.view().ends_with('\r');
  return data;
}

void BodyDecoder::read_chunk_framing(Slice& input) {
  const std::string_view text = input.view();
  size_t used = 0;
  while (used < text.size() && state_ > State::data && state_ < State::trailers) {
    const char c = text[used++];
    const bool is_bare_lf = c == '\n' && state_ != State::size_lf && state_ != State::data_lf;
    state_ = is_bare_lf ? after_bare_lf() : after_framing_byte(c);
    if (++framing_size_ > kLongestChunkLine) state_ = State::malformed;
  }
  input.drop_front(used);
}

// A client's chunks must use CRLF, since parsers that disagree on this allow request smuggling.
BodyDecoder::State BodyDecoder::after_bare_lf() {
  // From a server that writes CRLF, this more likely means that the chunk's size was one too large.
  const bool splits_crlf = state_ == State::data_cr && data_ends_in_cr_ && !has_bare_lf_;
  if (sender_ == Sender::client || splits_crlf) return State::malformed;
  has_bare_lf_ = true;
  state_ = after_framing_byte('\r');
  return after_framing_byte('\n');
}

BodyDecoder::State BodyDecoder::after_framing_byte(char c) {
  switch (state_) {
    case State::size_start: return hex_value(c) < 0 ? State::malformed : after_size_byte(c);
    case State::size: return after_size_byte(c);
    case State::size_padding: return after_padding_byte(c);
    case State::extension:
      if (c == '\r') return State::size_lf;
      irregular_ |= is_control(c);
      return http::is_nul_or_newline(c) ? State::malformed : State::extension;
    case State::size_lf:
      if (c != '\n') return State::malformed;
      return remaining_ == 0 ? State::trailers : State::data;
    case State::data_cr: return c == '\r' ? State::data_lf : State::malformed;
    case State::data_lf: return c == '\n' ? State::size_start : State::malformed;
    default: return state_;
  }
}

BodyDecoder::State BodyDecoder::after_size_byte(char c) {
  if (const int digit = hex_value(c); digit >= 0) {
    if (remaining_ >= kNoEnd / 16) return State::malformed;
    remaining_ = remaining_ * 16 + digit;
    return State::size;
  }
  return after_padding_byte(c);
}

BodyDecoder::State BodyDecoder::after_padding_byte(char c) {
  if (c == '\r') return State::size_lf;
  if (c == ';') return State::extension;
  irregular_ = true;
  return is_blank(c) ? State::size_padding : State::malformed;
}

void BodyDecoder::read_trailers(Slice& input) {
  if (trailer_text_.empty()) {
    trailer_text_ = std::exchange(input, {});
  } else {
    trailer_text_.append(std::exchange(input, {}).view());
  }
  const LineEnds ends = sender_ == Sender::client ? LineEnds::crlf : LineEnds::any;
  const SectionScanner::Outcome outcome = scanner_.scan(trailer_text_.view(), max_trailers_, ends);
  if (outcome == SectionScanner::Outcome::incomplete) return trailer_text_.shrink_to_fit();
  state_ = State::malformed;
  if (outcome != SectionScanner::Outcome::complete || scanner_.lines() > kMaxFields) return;
  input = std::move(trailer_text_);
  const std::string_view text = trailers_.arena().copy(input.take_front(scanner_.size()).view());
  HopFields hop;
  if (!parse_fields(text, sender_, trailers_, hop)) return;
  irregular_ |= hop.irregular || scanner_.has_bare_lf();
  // Some servers merge trailers into the head, so drop every field that proxyd interprets in a head.
  trailers_.remove_if([](const http::Field& field) { return field.id != http::FieldId::other; });
  state_ = State::ended;
}

}  // namespace proxyd::http1
