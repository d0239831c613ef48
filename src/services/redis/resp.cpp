#include "services/redis/resp.h"

#include <hiredis/hiredis.h>

#include <new>

#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::redis {
namespace {

constexpr uint64_t kElementSize = sizeof(redisReply) + sizeof(Value);

// NOLINTNEXTLINE(misc-no-recursion): hiredis refuses a reply that is nested more than seven deep.
Value value_of(const redisReply& reply) {
  Value value;
  if (reply.type == REDIS_REPLY_INTEGER) {
    value.type = Value::Type::integer;
    value.integer = reply.integer;
  } else if (reply.type == REDIS_REPLY_ARRAY) {
    value.type = Value::Type::array;
    value.elements.reserve(reply.elements);
    for (const redisReply* element : std::span(reply.element, reply.elements))
      value.elements.push_back(value_of(*element));
  } else if (reply.type != REDIS_REPLY_NIL) {
    value.type = reply.type == REDIS_REPLY_ERROR ? Value::Type::error : Value::Type::text;
    value.text.assign(reply.str, reply.len);
  }
  return value;
}

}  // namespace

std::string_view Value::field(std::string_view name) const {
  for (size_t at = 0; at + 1 < elements.size(); at += 2) {
    if (elements[at].text == name) return elements[at + 1].text;
  }
  return {};
}

void Command::add_number(uint64_t number) {
  numbers_.push_back(std::make_unique<std::string>(concat(number)));
  add(*numbers_.back());
}

std::string serialize(std::span<const Command> commands) {
  // The room is reserved first, so that a large body is copied once.
  constexpr size_t kMaxFraming = 16;
  size_t size = 0;
  for (const Command& command : commands) {
    size += kMaxFraming;
    for (const std::string_view word : command.words()) size += kMaxFraming + word.size();
  }
  std::string bytes;
  bytes.reserve(size);
  for (const Command& command : commands) {
    bytes += concat('*', command.words().size(), "\r\n");
    for (const std::string_view word : command.words())
      bytes.append(concat('$', word.size(), "\r\n")).append(word).append("\r\n");
  }
  return bytes;
}

ReplyParser::ReplyParser(ByteSize max_reply) : reader_(redisReaderCreate()), max_reply_(max_reply) {
  if (reader_ == nullptr) throw std::bad_alloc();
  // hiredis allocates an array as soon as it has read its length, so the length is counted first.
  static const redisReplyObjectFunctions standard = *reader_->fn;
  static redisReplyObjectFunctions bounded = [] {
    redisReplyObjectFunctions functions = standard;
    functions.createArray = [](const redisReadTask* task, auto length) -> void* {
      ReplyParser& parser = *static_cast<ReplyParser*>(task->privdata);
      parser.size_ += static_cast<uint64_t>(length) * kElementSize;
      return parser.size_ <= parser.max_reply_.bytes ? standard.createArray(task, length) : nullptr;
    };
    return functions;
  }();
  reader_->fn = &bounded;
  reader_->privdata = this;
}

ReplyParser::~ReplyParser() { redisReaderFree(reader_); }

void ReplyParser::feed(std::string_view bytes) {
  size_ += bytes.size();
  // A failure stays in the reader, and next() reports it.
  redisReaderFeed(reader_, bytes.data(), bytes.size());
}

Result<std::optional<Value>> ReplyParser::next() {
  void* parsed = nullptr;
  const bool is_valid = redisReaderGetReply(reader_, &parsed) == REDIS_OK;
  const Owned<redisReply, freeReplyObject> reply(static_cast<redisReply*>(parsed));
  if (size_ > max_reply_.bytes)
    return Error{concat("a reply is larger than ", max_reply_.bytes, " bytes"), EMSGSIZE};
  if (!is_valid) return Error{concat("cannot read the reply: ", std::string_view(reader_->errstr)), EPROTO};
  if (!reply) return std::optional<Value>();
  size_ = reader_->len - reader_->pos;
  return std::optional(value_of(*reply));
}

}  // namespace proxyd::redis
