#include "protocol/cgi/variables.h"

#include <algorithm>
#include <array>

#include "protocol/http/target.h"

namespace proxyd::cgi {
namespace {

using http::Field;
using http::FieldId;

constexpr std::string_view kHeaderPrefix = "HTTP_";
constexpr size_t kMostFacts = 16;
constexpr size_t kMostFromHead = 9;
constexpr CharSet kHeaderNameChars = CharSet::alphanumerics_and("-");
constexpr CharSet kVariableNameChars = CharSet::alphanumerics_and("_.-");
constexpr std::array<std::string_view, 3> kProtocols{"HTTP/1.0", "HTTP/1.1", "HTTP/2.0"};

bool has_variable(const http::Fields& variables, std::string_view name) {
  return std::ranges::find(variables, name, &Field::name) != variables.end();
}

std::string_view variable_name_of(const Field& header, Arena& arena) {
  if (header.id == FieldId::content_type) return "CONTENT_TYPE";
  char* const name = arena.allocate(kHeaderPrefix.size() + header.name.size());
  char* end = std::ranges::copy(kHeaderPrefix, name).out;
  for (const char c : header.name)
    *end++ = c == '-' ? '_' : static_cast<char>(c >= 'a' ? c - ('a' - 'A') : c);
  return {name, end};
}

struct SeenName {
  size_t hash = 0;
  bool is_joined = false;
};

// A server keeps only one of two variables with the same name, so repeated headers are joined.
void add_headers(const http::Fields& headers, const http::Fields& given, Upgrade upgrade, http::Fields& all) {
  Arena& arena = all.arena();
  // Comparing hashes first keeps a thousand names that are nearly alike from being slow.
  auto* const seen = reinterpret_cast<SeenName*>(arena.allocate(headers.size() * sizeof(SeenName)));
  const size_t first = all.size();
  for (const Field& header : headers) {
    if (!is_passed_header(header.name)) continue;
    if (header.id == FieldId::upgrade && upgrade == Upgrade::drop) continue;
    const std::string_view name = variable_name_of(header, arena);
    if (has_variable(given, name)) continue;
    const size_t hash = std::hash<std::string_view>()(name);
    const std::span<Field> added = all.editable().subspan(first);
    size_t index = 0;
    while (index < added.size() && (seen[index].hash != hash || added[index].name != name)) ++index;
    if (index == added.size()) {
      new (seen + index) SeenName{hash};
      all.add(Field{name, header.value});
    } else if (!std::exchange(seen[index].is_joined, true)) {
      added[index].value = headers.joined(header.name, arena);
    }
  }
}

}  // namespace

http::Fields& make_variables(const Facts& facts, Arena& arena) {
  auto& variables = arena.make<http::Fields>(arena);
  variables.reserve(kMostFacts);
  const auto add = [&variables](std::string_view name, std::string_view value) {
    if (!value.empty()) variables.add(Field{name, value});
  };
  const bool is_php = !facts.document_root.empty();
  add("REQUEST_URI", facts.request_uri);
  variables.add(Field{"SCRIPT_NAME", facts.script_name});
  // WSGI requires PATH_INFO, and PHP applications take an empty one for a path.
  if (!is_php || !facts.path_info.empty()) variables.add(Field{"PATH_INFO", facts.path_info});
  add("DOCUMENT_URI",
      facts.path_info.empty() ? facts.script_name : arena.join({facts.script_name, facts.path_info}));
  add("SCRIPT_FILENAME", facts.script_filename);
  add("DOCUMENT_ROOT", facts.document_root);
  add("REDIRECT_STATUS", is_php ? "200" : "");  // php-cgi runs nothing without it
  add("REMOTE_ADDR", facts.remote_addr);
  add("REMOTE_PORT", facts.remote_port);
  add("REMOTE_USER", facts.remote_user);
  add("REQUEST_SCHEME", facts.scheme);
  add("HTTPS", facts.scheme == "https" ? "on" : "");
  add("SERVER_ADDR", facts.server_addr);
  add("SERVER_PORT", facts.server_port);
  add("SERVER_PROTOCOL", kProtocols[static_cast<size_t>(facts.version)]);
  return variables;
}

void set_variable(http::Fields& variables, std::string_view name, std::string_view value) {
  const std::span<Field> list = variables.editable();
  const auto found = std::ranges::find(list, name, &Field::name);
  if (found == list.end()) return variables.add(Field{name, value});
  found->value = value;
}

std::string_view variable_in(const http::Fields& variables, std::string_view name) {
  const Field* const found = std::ranges::find(variables, name, &Field::name);
  return found != variables.end() ? found->value : std::string_view();
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && kVariableNameChars.contains_all(name);
}

bool is_passed_header(std::string_view name) { return kHeaderNameChars.contains_all(name); }

std::string_view port_of(std::string_view authority, std::string_view scheme) {
  const size_t colon = authority.find_last_of(":]");
  if (colon != kNowhere && colon + 1 < authority.size()) return authority.substr(colon + 1);
  return scheme == "https" ? "443" : "80";
}

void collect_variables(const http::RequestHead& head, const http::Fields& given,
                       std::string_view default_authority, Upgrade upgrade, http::Fields& all) {
  Arena& arena = all.arena();
  all.reserve(given.size() + kMostFromHead + head.fields.size());
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!has_variable(given, name)) all.add(Field{name, value});
  };
  const std::string_view authority = head.authority.empty() ? default_authority : head.authority;
  std::string_view query = head.target;
  take_until(query, '?');
  add("REQUEST_METHOD", head.method);
  add("QUERY_STRING", query);
  if (const auto length = head.framing.content_length)
    all.add(Field{"CONTENT_LENGTH", arena.copy(Digits(*length).view())});
  for (const Field& variable : given) all.add(variable);
  add("SERVER_NAME", http::host_name(authority, arena));
  add("GATEWAY_INTERFACE", "CGI/1.1");
  add("SERVER_SOFTWARE", "proxyd");
  add("HTTP_HOST", authority);
  if (upgrade == Upgrade::pass && !head.upgrade_offer().empty()) add("HTTP_CONNECTION", "Upgrade");
  add_headers(head.fields, given, upgrade, all);
}

}  // namespace proxyd::cgi
