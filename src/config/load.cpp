#include "config/load.h"

#include "config/address.h"
#include "config/certificate_name.h"
#include "config/dump.h"
#include "config/environment.h"
#include "config/file.h"
#include "config/include.h"
#include "config/lookalikes.h"
#include "config/schema.h"
#include "config/wire.h"
#include "config/wording.h"
#include "config/yaml.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

using Kind = Node::Kind;

// The name of the backend that --to makes.
constexpr std::string_view kFlagBackend = "default";

// An absolute path needs no working folder, which may have been deleted.
Result<std::string> from_working_folder(std::string_view path) {
  if (path.starts_with('/')) return absolute_path(path, "/");
  const Result<std::string> folder = working_folder();
  if (!folder) return folder.error();
  return absolute_path(path, *folder);
}

Result<std::string> folder_of(std::string_view path) {
  return from_working_folder(path.substr(0, path.rfind('/') + 1));
}

Result<Position> add_file(Report& report, std::string_view bytes, const std::string& path) {
  if (bytes.size() > kMaxFileBytes) {
    return Error{
        concat(path, ": the file is too large: a config may have ", kMaxFileBytes / kMiB, " MiB at most")};
  }
  return report.add_file(path, decode_text(bytes));
}

NodePtr flag_list(Report& report, std::string flag, const std::vector<std::string>& values) {
  const Position at = report.add_flag(std::move(flag));
  std::vector<NodePtr> items;
  items.reserve(values.size());
  for (const std::string& value : values) items.push_back(make_scalar(value, at));
  return make_list(std::move(items), at);
}

// Port 80 stays plain, for the redirect.
NodePtr https_listeners(const Flags& flags, Report& report) {
  const Position at = report.add_flag(flags.listen.empty() ? "--domain" : "--listen");
  std::vector<NodePtr> listeners;
  bool has_tls = false;
  for (const std::string& text :
       flags.listen.empty() ? std::vector<std::string>{":80", ":443"} : flags.listen) {
    Node listener = *make_map("address", make_scalar(text, at));
    if (const Result<Address> address = parse_listen_address(text, "/"); !address || address->port != 80) {
      listener.set("tls", make_scalar("auto", at));
      has_tls = true;
    }
    listeners.push_back(std::make_shared<Node>(std::move(listener)));
  }
  if (!has_tls) report.mistake(at, "port 80 only redirects: --domain also needs one for HTTPS, such as :443");
  return make_list(std::move(listeners), at);
}

// A route's `host` accepts more than can be certified, so each domain is checked here.
NodePtr domain_list(const Flags& flags, Report& report) {
  const Position at = report.add_flag("--domain");
  std::vector<NodePtr> hosts;
  for (const std::string& domain : flags.domains) {
    Result<std::string> name = parse_certificate_name(domain);
    if (name && name->starts_with('*'))
      name = Error{"is a wildcard, which needs `acme.names` in a config file"};
    if (name) {
      hosts.push_back(make_scalar(name->find(':') != kNowhere ? concat('[', *name, ']') : *name, at));
      continue;
    }
    const bool has_port = parse_decimal(domain.substr(domain.rfind(':') + 1)).has_value();
    report.mistake(at, concat(quote(domain), ' ', name.error().message,
                              has_port ? "; choose the port with --listen" : ""));
  }
  return make_list(std::move(hosts), at);
}

void apply_overrides(Node& root, const Flags& flags, Report& report) {
  if (!flags.workers.empty()) root.set("workers", make_scalar(flags.workers, report.add_flag("--workers")));
  if (!flags.io.empty()) root.set("io", make_scalar(flags.io, report.add_flag("--io")));
  // A path on the command line starts at the working folder, not at the file's.
  const auto set_path = [&](const char* flag, std::string_view key, const std::string& text, auto parse) {
    if (text.empty()) return;
    const Position at = report.add_flag(flag);
    const Result<std::string> folder = from_working_folder(text.starts_with('/') ? "/" : ".");
    const Result<std::string> path = folder ? parse(text, *folder) : folder;
    if (!path) return report.mistake(at, concat(quote(text), ' ', path.error().message));
    root.set(key, make_scalar(*path, at));
  };
  set_path("--control", "control", flags.control, parse_socket_path);
  set_path("--state-dir", "state_dir", flags.state_dir, parse_path);
}

// A key that is misspelt or wrongly indented may hold the secret of `eab` too.
void conceal_binding(const Node& acme, Report& report) {
  constexpr auto kHarmless =
      std::to_array<std::string_view>({"directory", "ca", "email", "profile", "names", "dns_hook"});
  for (const Entry& entry : acme.entries) {
    if (std::ranges::count(kHarmless, entry.key) == 0) report.conceal(*entry.value);
  }
}

void supply_default(Node& root, std::string_view key, std::string value, Report& report) {
  if (root.find(key) != nullptr) return;
  root.set(key, make_scalar(std::move(value), report.add_flag(concat("the default for ", key))));
}

void note_environment_values(const Node& node, Origins& origins) {
  if (node.is_from_environment()) origins.environment_values.emplace_back(node.text, node.written);
  // A template takes the text apart, so each variable's own value is noted too.
  for (std::string_view rest = node.written; !rest.empty();) {
    const std::string_view piece = rest.substr(0, std::max<size_t>(reference_size(rest), 1));
    rest.remove_prefix(piece.size());
    if (piece.size() == 1 || piece == node.written) continue;
    if (const Result<std::string> value = expand_environment(piece))
      origins.environment_values.emplace_back(*value, piece);
  }
  for (const NodePtr& item : node.items) note_environment_values(*item, origins);
  for (const Entry& entry : node.entries) note_environment_values(*entry.value, origins);
}

Origins origins_of(const Node& root, const Report& report) {
  Origins origins{.files = report.source_names()};
  note_environment_values(root, origins);
  if (const Node* routes = root.find("routes")) {
    for (const Node* route : items_of(*routes)) origins.routes.push_back({route->at.source, route->at.line});
  }
  return origins;
}

Result<Loaded> finish(const Schema& schema, Node root, const Flags& flags, Context context, Report& report) {
  std::erase_if(root.entries, [](const Entry& entry) { return entry.key.starts_with("x-"); });
  merge_includes(root, context.folder, report);
  if (const Node* acme = root.find("acme")) conceal_binding(*acme, report);
  apply_overrides(root, flags, report);
  supply_default(root, "control", default_control_path(), report);
  supply_default(root, "state_dir", default_state_dir(), report);
  context.origins = origins_of(root, report);
  Config config = schema.bind(root, context, report);
  if (report.failed()) return report.error();
  std::string dump = flags.dump ? dump_config(schema, root, context) : "";
  return Loaded{std::move(config), to_wire(root, context), report.warnings(), std::move(context.redactor),
                std::move(dump)};
}

// For a file that does not parse as a whole: its top-level `control` line alone.
NodePtr parse_control_line(Report& report, Position file, const std::string& path) {
  const std::string text = concat('\n', report.text_of(file));
  const size_t start = text.find("\ncontrol:");
  if (start == std::string::npos)
    return text.find("\"control\"") == std::string::npos ? std::make_shared<Node>() : nullptr;
  return parse_yaml(report, report.add_file(path, text.substr(start, text.find('\n', start + 1) - start)));
}

}  // namespace

Result<Loaded> load_file(const Schema& schema, const std::string& path, const Flags& flags) {
  const Result<std::string> bytes = read_file(path);
  if (!bytes) return bytes.error();
  return load_text(schema, *bytes, path, flags);
}

Result<Loaded> load_text(const Schema& schema, std::string_view text, const std::string& path,
                         const Flags& flags) {
  if (!flags.domains.empty())
    return Error{concat("--domain takes the place of a config file, so it cannot go with ", path,
                        ": write `tls: auto` there")};
  if (!flags.listen.empty() || !flags.to.empty() || !flags.files.empty()) {
    return Error{
        concat("--listen, --to and --files take the place of a config file, so they cannot go with ", path)};
  }
  const Result<std::string> folder = folder_of(path);
  if (!folder) return folder.error();
  Report report;
  const Result<Position> file = add_file(report, text, path);
  if (!file) return file.error();
  const NodePtr root = parse_yaml(report, *file);
  if (!root) return report.error();
  if (root->kind == Kind::map) return finish(schema, *root, flags, {*folder}, report);

  if (root->kind == Kind::null) {
    report.mistake({file->source, 1, 1}, "the file is empty: a config needs `listeners` and `routes`");
  } else {
    const std::string_view advice = lookalike_advice(report.line_at(root->at));
    report.mistake(root->at,
                   concat("a config is made of `key: value` lines, such as `listeners: [\":8080\"]`",
                          advice.empty() ? "" : "; ", advice));
  }
  return report.error();
}

Result<Loaded> load_flags(const Schema& schema, const Flags& flags) {
  if (flags.listen.empty() && flags.domains.empty())
    return Error{"--listen is missing: say where to listen, as in --listen :8080"};
  if (flags.to.empty() && flags.files.empty())
    return Error{"--to is missing: say where requests go, as in --to 127.0.0.1:8000"};
  const Result<std::string> folder = working_folder();
  if (!folder) return folder.error();

  Report report;
  Node root{.kind = Kind::map};
  root.set("listeners", flags.domains.empty() ? flag_list(report, "--listen", flags.listen)
                                              : https_listeners(flags, report));
  Node route{.kind = Kind::map};
  if (!flags.domains.empty()) route.set("host", domain_list(flags, report));
  if (report.failed()) return report.error();
  if (!flags.files.empty()) route.set("files", make_scalar(flags.files, report.add_flag("--files")));
  if (!flags.to.empty()) {
    const NodePtr servers = flag_list(report, "--to", flags.to);
    root.set("backends", make_map(kFlagBackend, make_map("servers", servers)));
    route.set("backend", make_scalar(std::string(kFlagBackend), servers->at));
  }
  root.set("routes", std::make_shared<Node>(std::move(route)));
  return finish(schema, std::move(root), flags, {*folder}, report);
}

Result<std::string> control_path_in(const std::string& path) {
  const Result<std::string> bytes = read_file(path);
  if (!bytes) return bytes.error();
  const Result<std::string> folder = folder_of(path);
  if (!folder) return folder.error();
  Report report;
  const Result<Position> file = add_file(report, *bytes, path);
  if (!file) return file.error();

  NodePtr root = parse_yaml(report, *file);
  const Error mistakes = report.error();
  if (!root) root = parse_control_line(report, *file, path);
  if (!root) return mistakes;
  const Node* control = root->find("control");
  if (control == nullptr) return default_control_path();
  if (control->kind != Kind::scalar) {
    return Error{
        concat(path, ": control: ", control->kind == Kind::faulty ? control->text : "expected a path")};
  }
  Result<std::string> socket = parse_socket_path(control->text, *folder);
  if (!socket)
    return Error{concat(path, ": control: ", quote(control->as_written()), ' ', socket.error().message)};
  return socket;
}

}  // namespace proxyd::config
