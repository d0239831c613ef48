#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "simulation/world.h"

// HTTP/1 for the peers. It shares no code with proxyd's parser and writer, so that mistakes cannot cancel
// out.
namespace proxyd::sim {

// A field as a Message keeps it.
std::string field_line(std::string_view name, std::string_view value);
// Returns an empty value if the field is absent. `name` must be in lower case.
std::string_view find_field(std::string_view fields, std::string_view name);
// The first line of a request, which the servers of other protocols make up too.
std::string request_line(std::string_view method, std::string_view target);

// A message as a peer has received it so far.
struct Message {
  std::string_view field(std::string_view name) const { return find_field(fields, name); }
  std::optional<size_t> content_length() const;
  bool is_chunked() const { return field("transfer-encoding") == "chunked"; }

  std::string first_line;
  std::string fields;  // in lower case, each as "\r\nname: value"
  std::string body;
  std::string trailers;         // in the same form as `fields`
  bool ends_with_head = false;  // in HTTP/2, the head's frame ended the stream
};

// Parses the messages that proxyd writes, and fails the seed if one is malformed.
class MessageReader {
 public:
  enum class Framing : uint8_t { none, length, chunks, close };

  explicit MessageReader(World& world) : world_(world) {}

  void add(std::string_view bytes) { input_ += bytes; }
  bool has_input() const { return !input_.empty(); }
  std::string take_input() { return std::exchange(input_, {}); }
  // These return true once the head or the body is complete. A body that runs to the close is never complete.
  bool read_head(Message& message);
  bool read_body(Message& message, Framing framing);

 private:
  bool read_chunks(Message& message);
  bool read_trailers(Message& message, size_t from);
  void take(Message& message, size_t most);

  World& world_;
  std::string input_;
  size_t chunk_left_ = 0;
  bool in_chunk_ = false;
};

// Frames `body` as chunks of random sizes, without the last chunk.
std::string to_chunks(World& world, std::string_view body);
// A `broken` last chunk has a malformed size.
inline std::string_view last_chunk(bool broken) { return broken ? "z\r\n\r\n" : "0\r\n\r\n"; }
// Fails the seed unless all of `text` is a number.
size_t to_number(std::string_view text, int base = 10);

}  // namespace proxyd::sim
