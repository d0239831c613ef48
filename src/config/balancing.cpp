#include "config/balancing.h"

#include "core/base/text.h"

namespace proxyd::config {
namespace {

void check_hash_key(Binder& binder, const Node& node, const TemplatePtr& /*key*/) {
  if (node.kind == Node::Kind::scalar && node.text.find('$') == std::string::npos)
    binder.refuse(node, "has no variable, such as $cookie_session, so every request would have the same key");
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

Type<StatusRange> retry_status() {
  return scalar<StatusRange>("a status, or a class such as 5xx", parse_retry_status);
}

}  // namespace proxyd::config
