#include "config/secrets.h"

#include <algorithm>
#include <array>
#include <map>

#include "config/environment.h"
#include "config/pattern.h"
#include "config/redis_url.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr auto kCredentialWords =
    std::to_array<std::string_view>({"auth", "cookie", "credential", "jwt", "key", "passw", "pwd", "secret",
                                     "session", "signature", "token"});
constexpr CharSet kLettersAndDigits = CharSet::alphanumerics_and("");
constexpr CharSet kVariableName = CharSet::alphanumerics_and("_");
constexpr std::string_view kStandIn = "hidden-";
constexpr std::string_view kSentinelPassword = "sentinel_password=";
constexpr std::string_view kEndsOfUrl = " \t\n\"'";

// Returns the length of the "Bearer " or the like that starts the text, or 0.
size_t scheme_size(std::string_view text) {
  for (const std::string_view scheme : {"Basic ", "Bearer ", "Token "}) {
    if (starts_with_ignoring_case(text, scheme)) return scheme.size();
  }
  return 0;
}

// Returns the length of the variable that starts the text, or 0.
size_t variable_size(std::string_view text) {
  if (text.size() < 2 || text[0] != '$' || text.starts_with(kReferenceOpening)) return 0;
  if (text[1] == '{') return text.find('}') + 1;
  return 1 + (is_digit(text[1]) || text[1] == '$' ? 1 : kVariableName.span(text.substr(1)));
}

enum class Syntax : uint8_t { literal, with_variables, condition };

// Like has_only_references(), but variables may count too.
bool only_refers(std::string_view text, Syntax syntax) {
  bool refers = text.empty();
  for (text.remove_prefix(scheme_size(text)); !text.empty();) {
    size_t size = reference_size(text);
    if (size == 0 && syntax == Syntax::with_variables) size = variable_size(text);
    if (size == 0 && kLettersAndDigits.contains(text.front())) return false;
    refers = refers || size > 0;
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return refers;
}

// Like find_first_of(), but skips each ${env:…}.
size_t find_outside_references(std::string_view text, std::string_view wanted) {
  size_t at = 0;
  while (at < text.size() && wanted.find(text[at]) == kNowhere)
    at += std::max<size_t>(reference_size(text.substr(at)), 1);
  return at;
}

bool mentions(std::string_view text, const std::string& variable) {
  for (size_t at = text.find('$'); at != kNowhere; at = text.find('$', at + 1)) {
    const std::string_view name = text.substr(at + (text.substr(at).starts_with("${") ? 2 : 1));
    if (equals_ignoring_case(name.substr(0, kVariableName.span(name)), variable)) return true;
  }
  return false;
}

// Whether the map's `from` is a credential, or a piece of one that another map's expression takes out.
bool looks_up_credential(const Node& map, const Node& maps) {
  const auto from_of = [](const Node& each) {
    return each.find("from") != nullptr ? each.find("from")->as_written() : "";
  };
  const auto has_variables = [](const Entry& row) { return row.value->as_written().find('$') != kNowhere; };
  const std::string from = from_of(map);
  return suggests_credential(from) || std::ranges::any_of(maps.entries, [&](const Entry& other) {
           const Node* values = other.value->find("values");
           return mentions(from, other.key) && suggests_credential(from_of(*other.value)) &&
                  (std::ranges::any_of(
                       other.value->entries,
                       [&](const Entry& key) { return key.key == "default" && has_variables(key); }) ||
                   (values != nullptr && std::ranges::any_of(values->entries, has_variables)));
         });
}

bool ends_with_redis_scheme(std::string_view text) {
  const size_t start = lowercase(text).rfind("redis");
  return start != kNowhere && has_redis_scheme(text.substr(start)) &&
         text.find("://", start) + 3 == text.size();
}

class SecretHider {
 public:
  size_t count() const { return numbers_.size(); }

  NodePtr hide_in_config(const Node& root) {
    auto copy = std::make_shared<Node>(root);
    for (Entry& entry : copy->entries) entry.value = hide_in(*entry.value);
    // The maps come last, since the rules that use them say which hold secrets.
    for (Entry& entry : copy->entries) {
      if (entry.key != "maps") continue;
      const NodePtr maps = entry.value;
      entry.value = with_entries(*maps, [&](Entry& map) { hide_in_map(map, *maps); });
    }
    return copy;
  }

 private:
  template <class Change>
  static NodePtr with_entries(const Node& node, const Change& change) {
    auto copy = std::make_shared<Node>(node);
    for (NodePtr& item : copy->items) item = with_entries(*item, change);
    for (Entry& entry : copy->entries) change(entry);
    return copy;
  }

  // `change` takes a scalar as it was written, and returns the text to show.
  template <class Change>
  static NodePtr with_scalars(const Node& node, const Change& change) {
    auto copy = std::make_shared<Node>(node);
    for (NodePtr& item : copy->items) item = with_scalars(*item, change);
    for (Entry& entry : copy->entries) entry.value = with_scalars(*entry.value, change);
    if (node.kind == Node::Kind::scalar)
      (node.is_from_environment() ? copy->written : copy->text) = change(node.as_written());
    return copy;
  }

  NodePtr hide_in(const Node& node) {
    return with_scalars(*hide_by_name(node), [this](const std::string& text) { return hide_in_urls(text); });
  }

  NodePtr hide_by_name(const Node& node) {
    return with_entries(node, [this](Entry& entry) {
      if (entry.key == "when" || entry.key == "unless") {
        entry.value = hide_named_values(*entry.value, Syntax::condition);
      } else if (entry.key.ends_with("_headers") || entry.key == "params") {
        entry.value = hide_named_values(*entry.value, Syntax::with_variables);
      } else if (entry.key == "eab") {
        entry.value = hide_named_values(*entry.value, Syntax::literal);
      }
      entry.value = hide_by_name(*entry.value);
    });
  }

  // The keys in `node`, at any depth, name what their values are for.
  NodePtr hide_named_values(const Node& node, Syntax syntax) {
    return with_entries(node, [&](Entry& entry) {
      entry.value = entry.value->kind == Node::Kind::map
                        ? hide_named_values(*entry.value, syntax)
                        : with_scalars(*entry.value, [&](const std::string& text) {
                            if (!is_credential(entry.key, text)) return text;
                            credential_texts_ += lowercase(text) + ' ';
                            return hide(text, syntax);
                          });
    });
  }

  // What a map looks up says whether its keys are secrets, and its name or its use says whether its values
  // are.
  void hide_in_map(Entry& map, const Node& maps) {
    const bool has_secret_keys = looks_up_credential(*map.value, maps);
    const bool has_secret_values =
        suggests_credential(map.key) || mentions(credential_texts_, lowercase(map.key));
    map.value = with_entries(*map.value, [&](Entry& entry) {
      if (entry.key == "values") {
        entry.value = with_entries(*entry.value, [&](Entry& row) {
          if (!row.key.empty() && (has_secret_keys || scheme_size(row.key) > 0))
            row.key =
                row.key.starts_with('~') ? stand_in_for_pattern(row.key) : stand_in_after_scheme(row.key);
        });
      }
      if (entry.key == "from") return;
      entry.value = with_scalars(*entry.value, [&](const std::string& text) {
        return has_secret_values || scheme_size(text) > 0 ? hide(text, Syntax::with_variables) : text;
      });
    });
  }

  std::string hide(std::string_view text, Syntax syntax) {
    if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false")) return std::string(text);
    if (only_refers(text, syntax)) return hide_fallbacks(text);
    if (syntax == Syntax::condition && text.starts_with('~')) return stand_in_for_pattern(text);
    return stand_in_after_scheme(text);
  }

  // Hides the default in each ${env:NAME:-default}.
  std::string hide_fallbacks(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
      const std::string_view piece = text.substr(0, std::max<size_t>(reference_size(text), 1));
      const size_t mark = piece.find(":-");
      const bool has_fallback = mark != kNowhere && !piece.ends_with(":-}");
      shown += has_fallback ? concat(piece.substr(0, mark + 2),
                                     stand_in(piece.substr(mark + 2, piece.size() - mark - 3)), '}')
                            : std::string(piece);
      text.remove_prefix(piece.size());
    }
    return shown;
  }

  std::string hide_in_urls(std::string_view text) {
    const size_t query = text.find(kStartOfSentinelQuery);
    if (text.find(kSentinelPassword, query) == kNowhere) return hide_arguments(hide_logins(text));
    // The URL may be the default in a ${env:…}, whose closing brace must stay.
    const size_t end = reference_size(text) > query ? reference_size(text) - 1 : text.size();
    const std::string start = hide_arguments(hide_logins(text.substr(0, query)));
    return concat(start, hide_sentinel_password(text.substr(query, end - query)), text.substr(end));
  }

  // The password may have any character but &.
  std::string hide_sentinel_password(std::string_view query) {
    const size_t name = query.find(kSentinelPassword);
    if (name == kNowhere) return std::string(query);
    const std::string_view rest = query.substr(name + kSentinelPassword.size());
    const size_t size = find_outside_references(rest, "&");
    return concat(query.substr(0, name), kSentinelPassword, hide(rest.substr(0, size), Syntax::literal),
                  rest.substr(size));
  }

  // hide_passwords() also masks the user and the colon, which would change what the URL means.
  std::string hide_logins(std::string_view text) {
    std::string shown;
    for (size_t scheme = text.find("://"); scheme != kNowhere; scheme = text.find("://")) {
      shown += text.substr(0, scheme + 3);
      text.remove_prefix(scheme + 3);
      // The password of a Redis URL may have any character.
      const bool is_redis = ends_with_redis_scheme(shown);
      const size_t end = is_redis ? text.size() : find_outside_references(text, concat("/?#", kEndsOfUrl));
      const size_t at_sign = text.substr(0, end).rfind('@');
      if (at_sign == kNowhere) continue;
      // One word alone is a password or a token.
      const size_t colon = find_outside_references(text.substr(0, at_sign), ":");
      const size_t start = colon < at_sign ? colon + 1 : 0;
      shown += concat(text.substr(0, start), hide(text.substr(start, at_sign - start),
                                                  is_redis ? Syntax::literal : Syntax::with_variables));
      text.remove_prefix(at_sign);
    }
    return shown.append(text);
  }

  std::string hide_arguments(std::string_view text) {
    if (!text.starts_with('/') && text.find("://") == kNowhere) return std::string(text);
    std::string shown;
    for (size_t mark = text.find('?'); mark != kNowhere; mark = text.find_first_of("?&")) {
      shown += text.substr(0, mark + 1);
      text.remove_prefix(mark + 1);
      const size_t equals = CharSet::alphanumerics_and("-_.").span(text);
      if (!text.substr(equals).starts_with('=') || !suggests_credential(text.substr(0, equals))) continue;
      const std::string_view rest = text.substr(equals + 1);
      size_t size = find_outside_references(rest, concat("&#", kEndsOfUrl));
      // The URL may be the default in a ${env:…}, whose closing brace must stay.
      if (const size_t brace = rest.substr(0, size).find_first_of("{}");
          brace != kNowhere && rest[brace] == '}')
        size = brace;
      shown += concat(text.substr(0, equals + 1), hide(rest.substr(0, size), Syntax::with_variables));
      text = rest.substr(size);
    }
    return shown.append(text);
  }

  std::string stand_in(std::string_view secret) {
    return concat(kStandIn, numbers_.emplace(secret, numbers_.size() + 1).first->second);
  }

  std::string stand_in_after_scheme(std::string_view text) {
    return concat(text.substr(0, scheme_size(text)), stand_in(text.substr(scheme_size(text))));
  }

  // The groups stay, because other values may use them.
  std::string stand_in_for_pattern(std::string_view text) {
    std::string shown = concat('~', stand_in(text));
    const Result<Pattern> pattern = Pattern::compile_marked(text);
    if (!pattern) return shown;
    std::vector<std::string> groups(pattern->capture_count(), "()");
    for (const auto& [name, number] : pattern->named_groups()) {
      if (static_cast<size_t>(number) <= groups.size()) groups[number - 1] = concat("(?P<", name, ">)");
    }
    for (const std::string& group : groups) shown += group;
    return shown;
  }

  std::map<std::string, size_t> numbers_;
  std::string credential_texts_;  // in lower case
};

}  // namespace

bool suggests_credential(std::string_view name) {
  std::string lower = lowercase(name);
  // In the first four, only the rest of the variable's name says what it holds.
  for (const std::string_view harmless : {"$cookie_", "${cookie_", "$auth_", "${auth_", "authenticate"}) {
    for (size_t at = lower.find(harmless); at != kNowhere; at = lower.find(harmless, at))
      lower.erase(at, harmless.size());
  }
  // These two are also the ends of harmless words, such as bypass.
  for (const std::string_view word : {"pass", "sig"}) {
    if (lower == word || lower.ends_with(concat('_', word)) || lower.ends_with(concat('-', word)))
      return true;
  }
  return std::ranges::any_of(kCredentialWords,
                             [&](std::string_view word) { return lower.find(word) != kNowhere; });
}

bool is_credential(std::string_view name, std::string_view value) {
  if (suggests_credential(name)) return true;
  if (name == "$args" || name == "$query_string")
    return suggests_credential(value) || value.find(kStandIn) != kNowhere;
  return scheme_size(value) > 0 && !lowercase(name).ends_with("authenticate");
}

bool has_only_references(std::string_view text) { return only_refers(text, Syntax::literal); }

HiddenSecrets hide_secrets(const Node& root) {
  SecretHider hider;
  NodePtr tree = hider.hide_in_config(root);
  return {std::move(tree), hider.count()};
}

}  // namespace proxyd::config
