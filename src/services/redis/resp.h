#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/result.h"
#include "core/base/units.h"

struct redisReader;

// Commands and replies, in version 2 of Redis's protocol (RESP).
namespace proxyd::redis {

// The server's reply to one command.
struct Value {
  enum class Type : uint8_t { nil, text, integer, array, error };

  Type type = Type::nil;
  std::string text;  // also holds an error's message
  int64_t integer = 0;
  std::vector<Value> elements;

  bool is_error() const { return type == Type::error; }
  // For an array in which names and values alternate. Returns an empty string if the name is missing.
  std::string_view field(std::string_view name) const;
};

// One command's name and arguments.
class Command {
 public:
  Command() = default;
  Command(std::initializer_list<std::string_view> words) : words_(words) {}

  // `word` must outlive the command.
  void add(std::string_view word) { words_.push_back(word); }
  void add_number(uint64_t number);
  std::span<const std::string_view> words() const { return words_; }

 private:
  std::vector<std::string_view> words_;
  std::vector<std::unique_ptr<std::string>> numbers_;  // storage for views in `words_`
};

std::string serialize(std::span<const Command> commands);

// Splits a server's bytes into replies.
class ReplyParser : Pinned {
 public:
  explicit ReplyParser(ByteSize max_reply);
  ~ReplyParser();

  void feed(std::string_view bytes);
  // Returns nothing until a reply is complete. After an error the parser is unusable.
  Result<std::optional<Value>> next();

 private:
  redisReader* reader_;  // owned
  ByteSize max_reply_;
  uint64_t size_ = 0;  // the bytes fed since the last reply, and the memory that their arrays will take
};

}  // namespace proxyd::redis
