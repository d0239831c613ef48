#include "simulation/message.h"

#include <charconv>

#include "core/base/text.h"

namespace proxyd::sim {
namespace {

constexpr std::string_view kLineEnd = "\r\n";

}  // namespace

size_t to_number(std::string_view text, int base) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  World::current().require(error == std::errc() && end == text.end(), "not a number: ", text.substr(0, 40));
  return number;
}

std::string field_line(std::string_view name, std::string_view value) {
  return lowercase(concat(kLineEnd, name, ": ", value));
}

std::string request_line(std::string_view method, std::string_view target) {
  return concat(method, ' ', target, " HTTP/1.1");
}

std::string_view find_field(std::string_view fields, std::string_view name) {
  const std::string label = concat(kLineEnd, name, ": ");
  const size_t at = fields.find(label);
  if (at == kNowhere) return {};
  const std::string_view rest = fields.substr(at + label.size());
  return rest.substr(0, rest.find(kLineEnd));
}

std::optional<size_t> Message::content_length() const {
  const std::string_view text = field("content-length");
  return text.empty() ? std::nullopt : std::optional(to_number(text));
}

bool MessageReader::read_head(Message& message) {
  const size_t end = input_.find("\r\n\r\n");
  if (end == kNowhere) return false;
  const size_t line_end = input_.find(kLineEnd);
  message = {input_.substr(0, line_end), lowercase(input_.substr(line_end, end - line_end))};
  input_.erase(0, end + 2 * kLineEnd.size());
  world_.require(!message.is_chunked() || !message.content_length(), "a message has two framings");
  return true;
}

bool MessageReader::read_body(Message& message, Framing framing) {
  if (framing == Framing::none) return true;
  if (framing == Framing::chunks) return read_chunks(message);
  const size_t size = framing == Framing::length ? *message.content_length() : SIZE_MAX;
  take(message, size - message.body.size());
  return message.body.size() == size;
}

bool MessageReader::read_chunks(Message& message) {
  while (true) {
    if (in_chunk_) {
      const size_t before = message.body.size();
      take(message, chunk_left_);
      chunk_left_ -= message.body.size() - before;
      if (input_.size() < kLineEnd.size()) return false;
      world_.require(input_.starts_with(kLineEnd), "a chunk is longer than it said");
      input_.erase(0, kLineEnd.size());
      in_chunk_ = false;
    }
    const size_t line_end = input_.find(kLineEnd);
    if (line_end == kNowhere) return false;
    const size_t size = to_number(std::string_view(input_).substr(0, line_end), 16);
    if (size == 0) return read_trailers(message, line_end);
    input_.erase(0, line_end + kLineEnd.size());
    chunk_left_ = size;
    in_chunk_ = true;
  }
}

bool MessageReader::read_trailers(Message& message, size_t from) {
  const size_t end = input_.find("\r\n\r\n", from);
  if (end == kNowhere) return false;
  message.trailers = lowercase(input_.substr(from, end - from));
  input_.erase(0, end + 2 * kLineEnd.size());
  return true;
}

void MessageReader::take(Message& message, size_t most) {
  message.body.append(input_, 0, most);
  input_.erase(0, most);
}

std::string to_chunks(World& world, std::string_view body) {
  std::string text;
  while (!body.empty()) {
    const std::string_view chunk = body.substr(0, world.piece_size());
    text += concat(Digits(chunk.size(), 16).view(), kLineEnd, chunk, kLineEnd);
    body.remove_prefix(chunk.size());
  }
  return text;
}

}  // namespace proxyd::sim
