#include <unistd.h>

#include <sstream>

#include "core/base/text.h"
#include "handlers/backend/module.h"
#include "handlers/buffering/module.h"
#include "support.h"

namespace proxyd::config {
namespace {

using namespace std::chrono_literals;

Clients clients_with(const std::string& line) { return accepted(kSmallest + "clients:\n  " + line).clients; }

TEST(Defaults, FillEveryMember) {
  const Config config = accepted(kSmallest);
  EXPECT_FALSE(config.workers || config.user);
  EXPECT_EQ(config.io, Io::automatic);
  EXPECT_EQ(config.control, default_control_path());
  EXPECT_EQ(config.shutdown_timeout, 25s);
  EXPECT_EQ(config.buffers.memory.bytes, 16 * kMiB);
  EXPECT_EQ(config.buffers.disk.bytes, 10 * kGiB);
  EXPECT_EQ(config.thread_pools.disk.max, 4U);
  EXPECT_EQ(config.thread_pools.cpu.max, 2U);
  EXPECT_EQ(config.thread_pools.backend.max, 64U);
  EXPECT_EQ(config.thread_pools.backend.queue, 1024U);
  EXPECT_EQ(config.log.access.kind, LogTarget::Kind::standard_output);
  EXPECT_EQ(config.log.error.kind, LogTarget::Kind::standard_error);
  EXPECT_EQ(config.log.level, LogLevel::info);
  EXPECT_EQ(config.listeners.at(0).backlog, 4096U);
  EXPECT_EQ(config.clients.header_timeout, 10s);
  EXPECT_EQ(config.clients.idle_timeout_for(false), 75s);
  EXPECT_EQ(config.clients.idle_timeout_for(true), 620s);
  EXPECT_EQ(config.clients.io_timeout, 30s);
  EXPECT_EQ(config.clients.max_header.bytes, 64 * kKiB);
  EXPECT_EQ(config.clients.max_body.bytes, 100 * kMiB);
  EXPECT_TRUE(config.clients.trusted_proxies.empty());
  const Backend& backend = config.backends.at(0);
  EXPECT_EQ(backend.name, "127.0.0.1:8000");
  EXPECT_EQ(backend.dispatch, Dispatch::loop);
  EXPECT_EQ(backend.connect_timeout, 5s);
  EXPECT_EQ(backend.response_timeout, 60s);
  EXPECT_EQ(backend.stream_timeout, 1h);
  EXPECT_EQ(backend.keepalive, 1s);
  EXPECT_EQ(backend.retries, 2U);
  const Route& route = config.routes.at(0);
  EXPECT_TRUE(route.get<buffering::Settings>().buffer_request);
  EXPECT_FALSE(route.get<buffering::Settings>().max_body || route.get<backend::Settings>().response_timeout);
}

TEST(Defaults, PathsFollowTheUser) {
  const bool root = ::geteuid() == 0;
  const std::string fallback = concat("/tmp/proxyd-", ::geteuid());
  const auto expect = [root](const std::string& control, const std::string& state) {
    const Config config = accepted(kSmallest);
    EXPECT_EQ(config.control, root ? "/run/proxyd/control.sock" : control);
    EXPECT_EQ(config.state_dir, root ? "/var/lib/proxyd" : state);
  };
  const ScopedVariable runtime("XDG_RUNTIME_DIR", "/run/user/7");
  const ScopedVariable state("XDG_STATE_HOME", "/state");
  expect("/run/user/7/proxyd/control.sock", "/state/proxyd");
  const ScopedVariable relative_runtime("XDG_RUNTIME_DIR", "run");
  const ScopedVariable no_state("XDG_STATE_HOME", nullptr);
  const ScopedVariable home("HOME", "/home/app");
  expect(fallback + "/control.sock", "/home/app/.local/state/proxyd");
  const ScopedVariable no_home("HOME", nullptr);
  expect(fallback + "/control.sock", fallback + "/state");
}

TEST(Values, Durations) {
  const std::vector<std::pair<std::string, Duration>> cases{
      {"10", 10s},      {"10 s", 10s},  {"10S", 10s},         {"1\u00A0s", 1s},    {"10 seconds", 10s},
      {"1.5s", 1500ms}, {"1m30s", 90s}, {"1h 30 min", 90min}, {"250ms", 250ms},    {".5", 500ms},
      {"2d", 48h},      {"010", 10s},   {"off", kForever},    {"false", kForever}, {"'OFF'", kForever}};
  for (const auto& [text, value] : cases)
    EXPECT_EQ(clients_with("io_timeout: " + text).io_timeout, value) << text;
}

TEST(Values, Sizes) {
  const std::vector<std::pair<std::string, uint64_t>> cases{
      {"512", 512},         {"64KiB", 65536},
      {"64 kib", 65536},    {"10MB", 10'000'000},
      {"10mb", 10'000'000}, {"10m", 10 * kMiB},
      {"10K", 10240},       {"1.5GiB", 1536 * kMiB},
      {"7 bytes", 7},       {"off", ByteSize::unlimited().bytes}};
  for (const auto& [text, value] : cases)
    EXPECT_EQ(clients_with("max_body: " + text).max_body.bytes, value) << text;
}

TEST(Values, OffMeansWhatTheKeySays) {
  const Config config =
      accepted(kSmallest +
               "thread_pools: {cpu: {queue: off}}\n"
               "backends: {a: {servers: 81, keepalive: off, retries: no, max_header: off}}");
  EXPECT_EQ(config.thread_pools.cpu.queue, kUnlimited);
  EXPECT_EQ(config.thread_pools.cpu.max, 2U);
  EXPECT_EQ(config.backends.at(0).keepalive, 0s);
  EXPECT_EQ(config.backends.at(0).retries, 0U);
  EXPECT_EQ(config.backends.at(0).max_header.bytes, 16 * kMiB);
}

TEST(Values, Addresses) {
  const Config config = accepted(R"(
listeners: [80, :81, "*:82", "[0:0::1]:83", "[::]:84", 0.0.0.0:84, unix:./run/a.sock, {address: LocalHost:85}]
backends:
  app: [8000, "http://Example.com", "HTTP://[::1]:81/", {address: "unix:///run/b.sock"}]
routes: {backend: app})");
  std::string seen;
  for (const Listener& listener : config.listeners) seen += listener.address.to_string() + " ";
  for (const Server& server : config.backends.at(0).servers) seen += server.address.to_string() + " ";
  EXPECT_EQ(seen,
            ":80 :81 :82 [::1]:83 [::]:84 0.0.0.0:84 unix:/etc/site/run/a.sock localhost:85 "
            "127.0.0.1:8000 example.com:80 [::1]:81 unix:/run/b.sock ");
}

TEST(Values, WordsPathsAndSets) {
  const Config config = accepted(kSmallest +
                                 "workers: 3\nio: EPOLL\nuser: www-data\nstate_dir: ../state/\n"
                                 "log: {access: off, error: logs/e.log, level: warn}\n"
                                 "clients: {trusted_proxies: [loopback, 10.1.0.0/16]}");
  EXPECT_EQ(config.workers, 3U);
  EXPECT_EQ(config.io, Io::epoll);
  EXPECT_EQ(config.user, "www-data");
  EXPECT_EQ(config.state_dir, "/etc/site/../state");
  EXPECT_EQ(config.log.access.kind, LogTarget::Kind::off);
  EXPECT_EQ(config.log.error, (LogTarget{LogTarget::Kind::file, "/etc/site/logs/e.log"}));
  EXPECT_EQ(config.log.level, LogLevel::warn);
  EXPECT_TRUE(config.clients.trusted_proxies.contains(os::IpAddress::parse("10.1.2.3").value()));
  EXPECT_FALSE(config.clients.trusted_proxies.contains(os::IpAddress::parse("10.2.2.3").value()));
}

TEST(Routes, ShareABackendByAddressAndWarnWhenUnreachable) {
  std::string text = "listeners: 80\nbackends: {app: 9}\nroutes:\n- {backend: app, max_body: 1k}\n";
  for (int i = 0; i < 5000; ++i)
    text += concat("- backend: h:", i + 1, "\n- backend: http://H:", i + 1, "/\n");
  const Result<Loaded> loaded = load_text(schema(), text, kPath);
  ASSERT_TRUE(loaded) << loaded.error().message;
  EXPECT_EQ(loaded->config.backends.size(), 5001U);
  EXPECT_EQ(loaded->config.routes.at(0).get<buffering::Settings>().max_body, ByteSize{1024});
  EXPECT_EQ(loaded->config.routes.at(9999).get<backend::Settings>().backend, 5000U);
  EXPECT_EQ(loaded->config.routes.at(10000).get<backend::Settings>().backend, 5000U);
  ASSERT_EQ(loaded->warnings.size(), 50U);
  EXPECT_TRUE(holds(loaded->warnings[0],
                    "c.yaml:5:3: routes: this route can never match, because the one on line 4 takes"));
}

TEST(Yaml, MergesAndAnchors) {
  const Config config = accepted(R"(
x-a: &a {retries: 1, keepalive: 2s}
x-b: &b {retries: 5, keepalive: 9s, connect_timeout: 3s}
x-unused: ${env:PROXYD_TEST_UNSET}
x-text: |
  one
  	two
backends:
  app: {keepalive: 4s, <<: [*a, *b], servers: 81}
clients:
)" + kSmallest);
  EXPECT_EQ(config.backends.at(0).retries, 1U);
  EXPECT_EQ(config.backends.at(0).keepalive, 4s);
  EXPECT_EQ(config.backends.at(0).connect_timeout, 3s);
}

TEST(Yaml, EnvironmentIsExpandedOnceAndTravelsOnTheWire) {
  const Result<Loaded> loaded = [] {
    const ScopedVariable name("PROXYD_TEST_NAME", "${env:X}");
    const ScopedVariable empty("PROXYD_TEST_EMPTY", "");
    return load_text(schema(),
                     kSmallest + "state_dir: /${env:PROXYD_TEST_NAME}/${env:PROXYD_TEST_EMPTY:-b}/$c", kPath);
  }();
  ASSERT_TRUE(loaded) << loaded.error().message;
  EXPECT_EQ(from_wire(schema(), loaded->wire)->state_dir, "/${env:X}/b/$c");
}

TEST(Yaml, EveryWayOfSavingGivesTheSameConfig) {
  const std::u16string wide = u"listeners: 80\r\nroutes:\r\n- backend: unix:/é€😀\r\n";
  for (const std::string& text : std::vector<std::string>{
           "\uFEFFlisteners: 80\r\nroutes:\r\n- backend: unix:/é€😀\r\n",
           "listeners: 80\rroutes:\r- backend: unix:/é€😀",
           "---\nlisteners: 80\t# caf\xE9\n\t\n\t# note\nroutes:\n- backend: unix:/é€😀\n---\n",
           "listeners: 80\n\t\n\t# note\nroutes:\n- backend: unix:/é€😀\n\u00A0\n",
           "{\n\t\"listeners\": [80],\n\t\"routes\": [{\"backend\":\"unix:/é€😀\"}]\n}",
           utf16(u"\uFEFF" + wide, false), utf16(u"\uFEFF" + wide, true), utf16(wide, false),
           utf16(wide, true)}) {
    EXPECT_EQ(accepted(text).backends.at(0).name, "unix:/é€😀");
  }
}

TEST(Yaml, AnIncludedFileMayBeUtf16) {
  const ScratchFolder folder;
  for (const bool big_endian : {false, true}) {
    const std::string file = folder.write(utf16(u"\uFEFFroutes:\r\n- backend: unix:/é\r\n", big_endian));
    EXPECT_EQ(accepted("listeners: 80\ninclude: " + file).backends.at(0).name, "unix:/é");
  }
}

TEST(Flags, MakeAConfig) {
  const Result<Loaded> loaded =
      load_flags(schema(), {.listen = {":80", "81"}, .to = {"a:1", "http://b:2"}, .workers = "2"});
  ASSERT_TRUE(loaded) << loaded.error().message;
  const Config config = *from_wire(schema(), loaded->wire);
  EXPECT_EQ(config.listeners.size(), 2U);
  ASSERT_EQ(config.backends.size(), 1U);
  EXPECT_EQ(config.backends[0].servers.at(1).address.to_string(), "b:2");
  EXPECT_EQ(config.routes.size(), 1U);
  EXPECT_EQ(config.workers, 2U);
}

TEST(Flags, OverrideAFile) {
  const Config config = accepted(kSmallest + "workers: 3\nio: io_uring\ncontrol: a.sock",
                                 {.workers = "auto", .io = "epoll", .control = "/run/b.sock"});
  EXPECT_FALSE(config.workers);
  EXPECT_EQ(config.io, Io::epoll);
  EXPECT_EQ(config.control, "/run/b.sock");
}

TEST(Project, SampleConfigPassesWithoutWarnings) {
  const Result<Loaded> loaded = load_file(schema(), PROXYD_SOURCE_DIR "/conf/proxyd.yaml");
  ASSERT_TRUE(loaded) << loaded.error().message;
  EXPECT_TRUE(loaded->warnings.empty());
  EXPECT_EQ(loaded->config.listeners.at(0).address.to_string(), ":8080");
  EXPECT_EQ(loaded->config.backends.at(0).servers.at(0).address.to_string(), "127.0.0.1:8000");
}

TEST(Servers, HttpsHasItsOwnPortAndItsOwnBackend) {
  const Config config = accepted(
      "listeners: 80\nroutes:\n- {host: a, backend: 'HTTPS://[::1]/'}\n- {backend: 'http://[::1]:443'}\n");
  ASSERT_EQ(config.backends.size(), 2);
  EXPECT_EQ(config.backends[0].name, "https://[::1]:443");
  EXPECT_EQ(config.backends[0].servers[0].address, (Address{.host = "::1", .port = 443, .tls = true}));
  EXPECT_TRUE(config.backends[0].tls.verify);
  EXPECT_FALSE(config.backends[1].has_tls_server());
}

TEST(Project, ReferencePageIsCurrent) {
  const std::string path = PROXYD_SOURCE_DIR "/docs/configuration.md";
  const char* update = std::getenv("PROXYD_UPDATE_DOCS");
  if (update != nullptr && std::string_view(update) == "1") std::ofstream(path) << reference_page(schema());
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_EQ(page.str(), reference_page(schema()))
      << "Run this test with PROXYD_UPDATE_DOCS=1 to rewrite " << path;
}

TEST(Project, ReferencePageExamplesLoad) {
  const std::string page = reference_page(schema());
  const std::string fence = "```yaml\n";
  const ScopedVariable port("PORT", nullptr);
  ASSERT_TRUE(holds(page, fence));
  for (size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    EXPECT_EQ(refusal(page.substr(at, page.find("```", at) - at)), "(accepted)");
  }
}

std::optional<Health> health_for(const std::string& value) {
  return accepted(kSmallest + "backends: {app: {servers: 'a:1', health: " + value + "}}").backends[0].health;
}

TEST(Health, CanBeSwitchedOffOrOn) {
  EXPECT_FALSE(health_for("off"));
  EXPECT_EQ(health_for("true").value().path, "/healthz");
}

}  // namespace
}  // namespace proxyd::config
