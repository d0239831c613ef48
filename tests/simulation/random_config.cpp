#include "simulation/random_config.h"

#include "config/load.h"
#include "handlers/modules.h"
#include "simulation/content.h"

namespace proxyd::sim {
namespace {

// Writes YAML, with a random value for each key.
class ConfigWriter {
 public:
  using Choices = std::initializer_list<std::string_view>;

  explicit ConfigWriter(World& world) : world_(world), is_tight_(world.allows(kTightLimits)) {
    if (is_tight_) world.count_event(kTightLimits.name);
  }

  void line(std::string_view text) { text_ += concat(text, '\n'); }
  void any(std::string_view key, Choices choices) { line(concat(key, ": ", world_.rng.pick(choices))); }
  void timeout(std::string_view key, Duration when_fault_free = kFaultFreeStreamTimeout / 2) {
    world_.is_fault_free() ? any(key, {concat(when_fault_free / 1s, 's')})
                           : any(key, {"50ms", "300ms", "2s"});
  }
  void limit(std::string_view key, Choices loose, Choices tight) {
    any(key, is_tight_ && world_.rng.one_in(3) ? tight : loose);
  }
  const std::string& text() const { return text_; }

 private:
  World& world_;
  bool is_tight_;
  std::string text_;
};

void draw_clients(ConfigWriter& yaml) {
  yaml.line("clients:");
  for (const char* key : {"  header_timeout", "  idle_timeout", "  io_timeout"}) yaml.timeout(key);
  yaml.limit("  min_rate", {"off", "1"}, {"100k"});
  yaml.limit("  max_body", {"1MiB"}, {"20", "10k"});
  yaml.limit("  max_header", {"64k"}, {"1k"});
  yaml.line("  per_ip:");
  yaml.limit("    connections", {"off", "100"}, {"1", "2"});
  yaml.limit("    requests", {"off", "100"}, {"1", "2"});
  yaml.limit("    spool", {"off", "1GiB"}, {"10k", "200k"});
  yaml.limit("    rate", {"off", "1000/s"}, {"2/s"});
}

void draw_backend(ConfigWriter& yaml, World& world) {
  Rng& rng = world.rng;
  const std::string first = concat("127.0.0.1:", kServerPorts[0]);
  const std::string second = concat("127.0.0.1:", kServerPorts[1]);
  yaml.line(concat("backends:\n  app:\n    retries: ", rng.between(0, 2)));
  yaml.any("    servers", {first, second, concat('[', first, ", ", second, ']')});
  yaml.any("    balance", {"least_busy", "round_robin", "ip_hash"});
  const Protocol protocol = world.protocol.value_or(kProtocols[rng.between(0, kProtocols.size() - 1)]);
  std::vector<Protocol>& protocols = world.configs.protocols;
  if (!protocols.empty() && protocols.back() != protocol) world.count_event("reload changes the protocol");
  protocols.push_back(protocol);
  if (protocol != Protocol::http1) yaml.line(concat("    protocol: ", name_of(protocol)));
  if (!world.has_quiet_calls) yaml.any("    slots", {"off", "1", "2"});
  yaml.any("    keepalive", {"off", "5ms", "1s", "1s"});
  for (const char* key : {"    connect_timeout", "    response_timeout"}) yaml.timeout(key);
  yaml.timeout("    stream_timeout", kFaultFreeStreamTimeout);
  yaml.line("    queue:");
  yaml.timeout("      timeout");
  yaml.limit("      size", {"100"}, {"0", "1"});
}

void draw_buffers_and_compression(ConfigWriter& yaml, World& world) {
  const auto memory = world.has_ample_memory
                          ? "256MiB"
                          : world.rng.pick<std::string_view>({"256MiB", "256MiB", "4MiB", "256k", "8k"});
  yaml.line(concat("buffers:\n  memory: ", memory));
  yaml.limit("  disk", {"1GiB"}, {"10k", "200k"});
  // Unlike the default types, this list includes event streams.
  const auto compress = world.rng.pick<std::string_view>({"false", "true", "true", "{types: ['text/*']}"});
  yaml.line(concat("route_defaults:\n  compress: ", compress));
  yaml.any("  buffer_response", {"true", "true", "true", "true", "false"});
  world.configs.any_compresses |= compress != "false";
  world.configs.all_compress &= compress != "false";
  world.configs.all_have_ample_memory &= memory == "256MiB";
}

void draw_routes(ConfigWriter& yaml) {
  yaml.line("routes:\n  - path: /buffered\n    backend: app");
  yaml.any("    priority", {"high", "normal", "low"});
  yaml.line("  - path: /streamed\n    backend: app\n    buffer_request: false");
  const std::string files = concat("\n    files: \"", file_root(), '"');
  yaml.line(concat("  - path: ", kFilesOnly, files));
  yaml.line(concat("  - path: ", kFilesOrBuffered, files, "\n    backend: app"));
  yaml.line(concat("  - path: ", kFilesOrStreamed, files, "\n    backend: app\n    buffer_request: false"));
}

}  // namespace

config::Config draw_config(World& world) {
  ConfigWriter yaml(world);
  yaml.line("workers: 1\nlisteners: 127.0.0.1:8000");
  yaml.limit("max_connections", {"100"}, {"1", "2"});
  draw_buffers_and_compression(yaml, world);
  draw_clients(yaml);
  draw_backend(yaml, world);
  draw_routes(yaml);
  world.trace("config:\n", yaml.text());
  Result<config::Loaded> loaded = config::load_text(handlers::schema(), yaml.text(), "/simulated.yaml");
  if (!loaded) world.require(false, loaded.error().message);
  return std::move(loaded->config);
}

}  // namespace proxyd::sim
