// The input is what a Redis sends. It must give the same replies whether it arrives whole or byte by byte.
#include "core/base/text.h"
#include "services/redis/resp.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

constexpr ByteSize kMaxReply{kMiB};

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
std::string spell(const redis::Value& value) {
  std::string text = concat('(', static_cast<int>(value.type), ' ', value.integer, ' ', value.text);
  for (const redis::Value& element : value.elements) text += spell(element);
  return text + ')';
}

// Returns nothing for a reply that is too large, since bytes that arrive early count towards the limit.
std::optional<std::string> replies_in(std::string_view bytes, size_t piece) {
  redis::ReplyParser parser(kMaxReply);
  std::string replies;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    parser.feed(bytes.substr(at, piece));
    Result<std::optional<redis::Value>> reply = parser.next();
    for (; reply && *reply; reply = parser.next()) replies += spell(**reply);
    if (!reply) return reply.error().code == EMSGSIZE ? std::nullopt : std::optional(replies + "error");
  }
  return replies;
}

}  // namespace

void check_input(std::string_view bytes) {
  const std::optional<std::string> whole = replies_in(bytes, bytes.size());
  const std::optional<std::string> in_pieces = replies_in(bytes, 1);
  PROXYD_CHECK(!whole || !in_pieces || whole == in_pieces);
}

}  // namespace proxyd::fuzz
