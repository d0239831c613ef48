#include "config/balancing.h"

#include "core/base/text.h"

namespace proxyd::config {
namespace {

void check_hash_key(Binder& binder, const Node& node, const TemplatePtr& /*key*/) {
  if (node.kind == Node::Kind::scalar && node.text.find('$') == std::string::npos)
    binder.refuse(node, "has no variable, such as $cookie_session, so every request would have the same key");
}

void check_slot_bounds(Binder& binder, const Node& node, const Slots& bounds) {
  if (bounds.max != 0 && bounds.min > bounds.max)
    binder.mistake(node.at, concat("`min` is ", bounds.min, ", which is more than `max`, ", bounds.max));
}

Result<StatusRange> parse_retry_status(std::string_view text, std::string_view /*folder*/) {
  text = trim(text);
  if (equals_ignoring_case(text, "4xx")) return StatusRange{400, 499};
  if (equals_ignoring_case(text, "5xx")) return StatusRange{500, 599};
  const uint64_t status = parse_decimal(text).value_or(0);
  if (status < 400 || status > 599) return Error{"is not a status from 400 to 599, `4xx` or `5xx`"};
  return StatusRange{static_cast<uint16_t>(status), static_cast<uint16_t>(status)};
}

}  // namespace

Type<Balancing> balancing() {
  const Type<Balance> method = one_of<Balance>({"least_busy", "round_robin", "ip_hash"});
  const Type<Balancing> by_key = section<Balancing>({
      {"hash", &Balancing::hash_key, hash_key(), Default::required(),
       "The key that chooses the server, such as `$cookie_session`. A request whose key is empty goes to the "
       "least busy server."},
  });
  return {{"`least_busy`, `round_robin`, `ip_hash` or a section", by_key.shape.section},
          [method, by_key](Binder& binder, const Node& node, Balancing& value) {
            if (is_word(node, "hash"))
              return binder.refuse(node, "needs a key: write it as {hash: $cookie_session}");
            if (node.kind != Node::Kind::map) return method.read(binder, node, value.method);
            value.method = Balance::hash;
            by_key.read(binder, node, value);
          }};
}

Type<TemplatePtr> hash_key() { return checked(template_reference(Stage::authenticated), check_hash_key); }

Type<Slots> slots() {
  const Type<uint32_t> count = number({.min = 1, .max = kLongestQueue, .off = kUnlimited});
  const Type<uint32_t> bound = number({.min = 1, .max = kLongestQueue});
  const Type<Slots> bounds =
      checked(section<Slots>({
                  {"min", &Slots::min, bound, "1",
                   "A section means `auto`. This is the fewest slots that it may choose."},
                  {"max", &Slots::max, bound, "1024", "The most slots that `auto` may choose."},
              }),
              check_slot_bounds);
  return {{concat("`auto`, a section, or ", count.shape.words), bounds.shape.section},
          [count, bounds](Binder& binder, const Node& node, Slots& value) {
            value.is_auto = node.kind == Node::Kind::map || is_word(node, "auto");
            if (node.kind == Node::Kind::map) return bounds.read(binder, node, value);
            if (value.is_auto) return bounds.read(binder, {.kind = Node::Kind::map, .at = node.at}, value);
            if (node.kind == Node::Kind::scalar && !is_off(node) &&
                node.text.find_first_of("0123456789") == kNowhere)
              return binder.refuse(node, "is not `auto`, a number or `off`");
            count.read(binder, node, value.max);
            value.min = value.max;
          }};
}

Type<FairBy> fair_by() {
  const Type<TemplatePtr> key = hash_key();
  return {{key.shape.words + ", or `off`"}, [key](Binder& binder, const Node& node, FairBy& value) {
            value.is_on = !is_off(node);
            // An address is counted as everywhere else, so that an IPv6 /64 has one turn.
            if (value.is_on && !is_word(node, "$remote_addr") && !is_word(node, "${remote_addr}"))
              key.read(binder, node, value.key);
          }};
}

Type<StatusRange> retry_status() {
  return scalar<StatusRange>("a status, or a class such as 5xx", parse_retry_status);
}

}  // namespace proxyd::config
