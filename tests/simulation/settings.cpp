#include "simulation/settings.h"

#include "config/load.h"
#include "simulation/content.h"

namespace proxyd::sim {
namespace {

// Writes YAML, with a value thrown for each key.
class Draft {
 public:
  using Choices = std::initializer_list<std::string_view>;

  explicit Draft(World& world) : world_(world), is_tight_(world.allows(kTightLimits)) {
    if (is_tight_) world.note(kTightLimits.name);
  }

  void line(std::string_view text) { text_ += concat(text, '\n'); }
  void any(std::string_view key, Choices choices) { line(concat(key, ": ", world_.dice.pick(choices))); }
  void timeout(std::string_view key, Duration when_calm = kCalmStreamTimeout / 2) {
    world_.is_calm() ? any(key, {concat(when_calm / 1s, 's')}) : any(key, {"50ms", "300ms", "2s"});
  }
  void limit(std::string_view key, Choices loose, Choices tight) {
    any(key, is_tight_ && world_.dice.one_in(3) ? tight : loose);
  }
  const std::string& text() const { return text_; }

 private:
  World& world_;
  bool is_tight_;
  std::string text_;
};

void draw_clients(Draft& draft) {
  draft.line("clients:");
  for (const char* key : {"  header_timeout", "  idle_timeout", "  io_timeout"}) draft.timeout(key);
  draft.limit("  min_rate", {"off", "1"}, {"100k"});
  draft.limit("  max_body", {"1MiB"}, {"20", "10k"});
  draft.limit("  max_header", {"64k"}, {"1k"});
  draft.line("  per_ip:");
  draft.limit("    connections", {"off", "100"}, {"1", "2"});
  draft.limit("    requests", {"off", "100"}, {"1", "2"});
  draft.limit("    spool", {"off", "1GiB"}, {"10k", "200k"});
  draft.limit("    rate", {"off", "1000/s"}, {"2/s"});
}

void draw_backend(Draft& draft, Dice& dice) {
  const std::string first = concat("127.0.0.1:", kServerPorts[0]);
  const std::string second = concat("127.0.0.1:", kServerPorts[1]);
  draft.line(concat("backends:\n  app:\n    retries: ", dice.between(0, 2)));
  draft.any("    servers", {first, second, concat('[', first, ", ", second, ']')});
  draft.any("    balance", {"least_busy", "round_robin", "ip_hash"});
  draft.any("    slots", {"off", "1", "2"});
  draft.any("    keepalive", {"off", "5ms", "1s", "1s"});
  for (const char* key : {"    connect_timeout", "    response_timeout"}) draft.timeout(key);
  draft.timeout("    stream_timeout", kCalmStreamTimeout);
  draft.line("    queue:");
  draft.timeout("      timeout");
  draft.limit("      size", {"100"}, {"0", "1"});
}

void draw_buffers_and_compression(Draft& draft, World& world) {
  const auto memory = world.dice.pick<std::string_view>({"256MiB", "256MiB", "4MiB", "256k", "8k"});
  draft.line(concat("buffers:\n  memory: ", memory));
  draft.limit("  disk", {"1GiB"}, {"10k", "200k"});
  // Unlike the default types, this list includes event streams.
  const auto compress = world.dice.pick<std::string_view>({"false", "true", "true", "{types: ['text/*']}"});
  draft.line(concat("route_defaults:\n  compress: ", compress));
  draft.any("  buffer_response", {"true", "true", "true", "true", "false"});
  world.configs.any_compresses |= compress != "false";
  world.configs.all_must_compress &= compress != "false" && memory == "256MiB";
}

void draw_routes(Draft& draft) {
  draft.line("routes:\n  - path: /buffered\n    backend: app");
  draft.any("    priority", {"high", "normal", "low"});
  draft.line("  - path: /streamed\n    backend: app\n    buffer_request: false");
  const std::string files = concat("\n    files: \"", file_root(), '"');
  draft.line(concat("  - path: ", kFilesOnly, files));
  draft.line(concat("  - path: ", kFilesOrBuffered, files, "\n    backend: app"));
  draft.line(concat("  - path: ", kFilesOrStreamed, files, "\n    backend: app\n    buffer_request: false"));
}

}  // namespace

config::Config draw_config(World& world) {
  Draft draft(world);
  draft.line("workers: 1\nlisteners: 127.0.0.1:8000");
  draft.limit("max_connections", {"100"}, {"1", "2"});
  draw_buffers_and_compression(draft, world);
  draw_clients(draft);
  draw_backend(draft, world.dice);
  draw_routes(draft);
  world.trace("config:\n", draft.text());
  Result<config::Loaded> loaded = config::load_text(draft.text(), "/simulated.yaml");
  if (!loaded) world.require(false, loaded.error().message);
  return std::move(loaded->config);
}

}  // namespace proxyd::sim
