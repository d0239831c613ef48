// One line is a value: what is accepted reads the same once it is written out. More lines are a config: what
// the master accepts, a worker does too. No error can drive a terminal. No file is read, and no name
// resolved.
#include <cstdlib>

#include "config/address.h"
#include "config/address_list.h"
#include "config/file.h"
#include "config/load.h"
#include "config/pattern.h"
#include "config/quantity.h"
#include "config/redis_url.h"
#include "config/schema.h"
#include "config/wire.h"
#include "config/yaml.h"
#include "core/base/text.h"
#include "handlers/modules.h"
#include "request/template.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

using namespace config;
using handlers::schema;
using request::Template;

constexpr std::string_view kFolder = "/nonexistent";

void check_error(const Error& error) {
  PROXYD_CHECK(!error.message.empty() && !has_control(error.message, "\n"));
}

template <class Parse, class Format>
void check_value(std::string_view text, Parse parse, Format format) {
  const auto value = parse(text);
  if (!value) return check_error(value.error());
  const auto again = parse(format(*value));
  PROXYD_CHECK(again && *again == *value);
}

// The slash keeps a space at a path's end from being trimmed. A host named `unix` needs its scheme.
std::string spell_address(const Address& address) {
  if (address.is_unix()) return address.to_string() + (address.path.ends_with(' ') ? "/" : "");
  return concat(address.host == "unix" && !address.tls ? "http://" : "", address.to_string_with_scheme());
}

std::string escaped(std::string_view text) {
  std::string escapes;
  for (const unsigned char c : text) escapes += concat('%', Digits(0x100U | c, 16).view().substr(1));
  return escapes;
}

std::string spell_redis(const RedisServer& server) {
  std::string url = server.to_string();
  if (!server.sentinels.empty()) {
    url += concat("?sentinel_user=", escaped(server.sentinel_user),
                  "&sentinel_password=", escaped(server.sentinel_password));
  }
  return url.insert(url.find("//") + 2, concat(escaped(server.user), ':', escaped(server.password), '@'));
}

void check_template(std::string_view text) {
  std::string quoted;
  for (const char c : text) quoted.append(c == '$' ? 2 : 1, c);
  if (!text.empty() && !has_control(text, "\t")) {
    const Result<Template> plain = Template::parse(quoted);
    PROXYD_CHECK(plain && plain->parts.size() == 1 && plain->parts.front().text == text);
  }
  const Result<Template> parsed = Template::parse(text);
  if (!parsed) return check_error(parsed.error());
  PROXYD_CHECK(parsed->highest_capture() <= Captures().size());
  for (const Template::Part& part : parsed->parts) {
    const request::Variable* variable = part.variable;
    const bool needs_text =
        variable == nullptr || variable == &request::numbered_group_variable() || variable->is_prefix();
    PROXYD_CHECK(!has_control(part.text, "\t") && part.text.empty() != needs_text);
  }
}

void check_address_set(std::string_view text) {
  os::AddressSet::Builder builder;
  const bool is_valid = builder.add(text);
  const os::AddressSet set = std::move(builder).build();
  PROXYD_CHECK(is_valid != set.empty());
  const std::optional<os::IpAddress> first = os::IpAddress::parse(text.substr(0, text.find('/')));
  if (!first || first->is_unix()) return;
  PROXYD_CHECK(os::IpAddress::parse(first->to_string()) == first);
  // An IPv6 range holds no IPv4 address, even in its mapped form.
  if (!set.empty() && first->is_v4() != contains(text, ":")) PROXYD_CHECK(set.contains(*first));
}

// A file holds exactly what its lines hold, each by itself.
void check_address_file(std::string_view bytes) {
  const Result<os::AddressSet> whole = parse_address_file(bytes);
  if (!whole) return check_error(whole.error());
  const std::string text = decode_text(bytes);
  os::AddressSet lines;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = trim(take_until(rest, '\n'));
    os::AddressSet::Builder builder;
    builder.add(line.substr(0, line.find_first_of("#; \t")));
    lines = os::AddressSet::join(std::move(lines), std::move(builder).build());
  }
  PROXYD_CHECK(whole->covers(lines) && lines.covers(*whole));
}

void check_values(std::string_view text) {
  const auto in_folder = [](auto parse) {
    return [parse](std::string_view value) { return parse(value, kFolder); };
  };
  const auto as_it_is = [](const std::string& value) { return value; };
  check_value(text, parse_duration, format_duration);
  check_value(text, parse_size, format_size);
  check_value(text, in_folder(parse_listen_address), spell_address);
  check_value(text, in_folder(parse_server_address), spell_address);
  check_value(text, in_folder(parse_socket_path), as_it_is);
  check_value(text, parse_bare_host, as_it_is);
  check_value(text, parse_redis_url, spell_redis);
  check_template(text);
  check_address_set(text);
}

// As load_text(), but `include` is not followed, and files are bound as in a worker.
void check_config(std::string_view text) {
  Report report;
  const Position file = report.add_file("proxyd.yaml", decode_text(text));
  const NodePtr tree = parse_yaml(report, file);
  if (!tree) return check_error(report.error());
  if (tree->kind != Node::Kind::map) return;
  Node root = *tree;
  // Under root, `user` would be looked up.
  std::erase_if(root.entries,
                [](const Entry& entry) { return entry.key.starts_with("x-") || entry.key == "user"; });
  for (const std::string_view key : {"control", "state_dir"}) {
    if (root.find(key) == nullptr) root.set(key, make_scalar(std::string(key), file));
  }
  Context context{.folder = std::string(kFolder), .reads_files = false};
  const Config master = schema().bind(root, context, report);
  if (report.failed()) return check_error(report.error());
  for (const std::string& warning : report.warnings()) check_error({warning});

  const std::string wire = to_wire(root, context);
  const Result<Config> worker = from_wire(schema(), wire);
  PROXYD_CHECK(worker && worker->listeners.size() == master.listeners.size() &&
               worker->routes.size() == master.routes.size() &&
               worker->backends.size() == master.backends.size());
  PROXYD_CHECK(!from_wire(schema(), std::string_view(wire).substr(0, text.size() % wire.size())));
}

}  // namespace

void check_input(std::string_view bytes) {
  // So that ${env:NAME} means the same wherever an input is replayed.
  clearenv();
  check_address_file(bytes);
  if (!contains(bytes, "\n")) return check_values(bytes);
  check_config(bytes);
  if (const Result<Config> config = from_wire(schema(), bytes); !config) check_error(config.error());
}

}  // namespace proxyd::fuzz
