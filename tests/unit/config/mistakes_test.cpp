#include <sys/stat.h>

#include "core/base/text.h"
#include "handlers/backend/module.h"
#include "handlers/files/settings.h"
#include "support.h"

namespace proxyd::config {
namespace {

// A text, and what its refusal must hold.
using Cases = std::vector<std::pair<std::string, std::string>>;

void expect_refusals(const std::string& prefix, const Cases& cases) {
  for (const auto& [text, part] : cases)
    EXPECT_TRUE(holds(refusal(prefix + text), part)) << text.substr(0, 200);
}

std::string repeated(const std::string& text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Mistakes, ComeTogetherInFileOrderWithTheirLines) {
  EXPECT_EQ(refusal("routes:\n  - backnd: a:1\nclients:\n max_body: é\nlisteners: 99999\nroutes: 1\n"),
            R"(/etc/site/c.yaml:2:5: routes: unknown key "backnd"; did you mean "backend"?
  2 |   - backnd: a:1
    |     ^
/etc/site/c.yaml:4:12: clients.max_body: "é" is not a size such as 512, 64KiB, 10MB or 10m; it may also be `off`
  4 |  max_body: é
    |            ^
/etc/site/c.yaml:5:12: listeners.address: "99999" has no valid port: a port is from 1 to 65535
  5 | listeners: 99999
    |            ^
/etc/site/c.yaml:6:1: the key "routes" is repeated: it is already on line 1
  6 | routes: 1
    | ^)");
}

TEST(Mistakes, InIndentationAreAllListedAndHideTheRest) {
  EXPECT_EQ(refusal("wrkers: 1\nclients:\n\tmax_body: 1\nlog:\n  \tlevel: info\n"),
            R"(/etc/site/c.yaml:3:1: this line is indented with a tab: YAML needs plain spaces
  3 |  max_body: 1
    | ^
/etc/site/c.yaml:5:3: this line is indented with a tab: YAML needs plain spaces
  5 |    level: info
    |   ^)");
}

TEST(Mistakes, ReadTheSameInUtf16) {
  const auto expect_same = [](const std::string& narrow, const std::u16string& wide) {
    for (const bool big_endian : {false, true})
      EXPECT_EQ(refusal(utf16(u"\uFEFF" + wide, big_endian)), refusal(narrow));
  };
  expect_same("# 上\nlog: {level: é, wrong: 1}\n", u"# 上\r\nlog: {level: é, wrong: 1}\r\n");
  expect_same("a: {store: redis://:hunter,hunter@h}", u"a: {store: redis://:hunter,hunter@h}");
  expect_same("state_dir: '/a\nworkers: 1\n", u"state_dir: '/a\nworkers: 1\n");
}

TEST(Mistakes, DamagedUtf16IsRefusedAndNotCutShort) {
  const std::string whole = utf16(u"\uFEFFlisteners: 80\nroutes: {backend: 81}\n", false);
  expect_refusals(whole, {{"x", ":3:1: a control character"},
                          {utf16(u"\xD800workers: 1\n", false), ":3:1: a control character"}});
}

TEST(Mistakes, AreBoundedInNumberAndLength) {
  std::string text = "{";
  for (int i = 0; i < 5000; ++i) text += concat("key", i, ": 1, ");
  const std::string message = refusal(text + "}");
  EXPECT_TRUE(holds(message, "stopped after 50 mistakes"));
  EXPECT_LT(message.size(), 50 * 1000U);
}

TEST(Mistakes, InKeys) {
  expect_refusals(
      kSmallest,
      {
          {"clients: {header_timout: 1}", "did you mean \"header_timeout\"?"},
          {"clients: {max_body_size: 1}", "did you mean \"max_body\"?"},
          {"Workers: 1", "did you mean \"workers\"?"},
          {"max_body: 1",
           "it belongs under clients, under jobs.NAME, under route_defaults or under routes[]"},
          {"log: {workers: 1}", "it belongs at the top level"},
          {"log: {x-colour: 1}", "expected access, format"},
          {"workers:\nio: auto", ":3:1: workers: expected a number from 1 to 1024, but found no value"},
          {"clients:\n  max_body:1m", "with the space"},
          {"clients: [1]", "expected keys, but found a list"},
          {"backends: {app: {retries: 1}}", "backends.app: the key \"servers\" is missing"},
          {"backends: {'a:1': 80}", "cannot be a name"},
          {"<<: 1", "<< takes a map"},
      });
}

TEST(Mistakes, InValues) {
  expect_refusals(
      kSmallest,
      {
          {"shutdown_timeout: 10 parsecs", "shutdown_timeout: \"10 parsecs\" is not a duration"},
          {"shutdown_timeout: 1m30", "is not a duration"},
          {"shutdown_timeout: 1s1m", "is not a duration"},
          {"shutdown_timeout: ''", "is not a duration"},
          {"shutdown_timeout: -1", "negative"},
          {"shutdown_timeout: 1,5s", "comma"},
          {"shutdown_timeout: " + repeated("9", 60) + "w", "too long"},
          {"clients: {header_timeout: 0}", "at least 1ms"},
          {"clients: {max_body: 18446744073709551617}", "too large"},
          {"clients: {max_body: 1.024}", "whole number of bytes"},
          {"clients: {max_header: 1g}", "to 16MiB"},
          {"clients: {trusted_proxies: [10.0.0.0/33]}", "CIDR"},
          {"workers: 0", "out of range"},
          {"workers: 4294967297", "too large"},
          {"io: iouring", "did you mean \"io_uring\"?"},
          {"log: {access: on}", "or a path"},
          {"log: {access: stdot}", "nearly `stdout`"},
          {"log: {access: \uFF53tdout}", "full-width"},
          {"log: {error: off}", "or a path"},
          {"state_dir: ~/state", "only a shell"},
          {"state_dir: \"a\\0b\"", "control character"},
          {"state_dir: ${env:PROXYD_TEST_UNSET}",
           "state_dir: the environment variable \"PROXYD_TEST_UNSET\" is not set"},
          {"state_dir: ${env:A", "closing }"},
          {"state_dir: ${env:A-b}", "is not ${env:NAME}"},
          {"control: " + repeated("s", 98), "108 bytes, and the limit is 107"},
          {"thread_pools: {cpu: {min: 3}}", ":3:27: thread_pools.cpu: min (3) is more than max (2)"},
          {"backends: {app: []}", "at least one server"},
      });
}

TEST(Mistakes, InRoutes) {
  expect_refusals("listeners: 80\nbackends: {shop: 81}\nroutes:\n- backend: ",
                  {
                      {"shpo", "did you mean \"shop\"?"},
                      {"localhost", "nor an address with a port"},
                      {"127.0.0.1", "has no port"},
                      {"127.1:80", "IPv4"},
                      {"::1:80", "too many colons"},
                      {"[::1]:80", "quotes"},
                      {"ftp://a/", "not an http:// or https:// one"},
                      {"http://a:80/api", "has a path"},
                      {"http://u:p@a/", "user name"},
                      {"/run/a.sock", "needs unix:"},
                      {"'unix:'", "has no path"},
                  });
}

TEST(Mistakes, InListeners) {
  expect_refusals("routes: {backend: 81}\n",
                  {
                      {"", "the key \"listeners\" is missing"},
                      {"listeners:", "at least one listener"},
                      {"listeners: [80, ':80']", ":2:17: listeners: \":80\" is a duplicate"},
                      {"listeners: ['[::]:80', 80]", "duplicate"},
                      {"listeners: unix:a\ncontrol: a", "the control socket"},
                      {"listeners: http://a:80", "is a URL"},
                  });
  expect_refusals("listeners: 80\n", {{"", "\"routes\" is missing"}, {"routes: []", "at least one route"}});
}

TEST(Mistakes, InTheText) {
  expect_refusals("",
                  {{"", "empty"}, {"# nothing\n", "empty"}, {"- a", "key: value"}, {",", "not valid YAML"}});
  expect_refusals(kSmallest,
                  {
                      {"---\nworkers: 1", ":3:1: a second YAML document"},
                      {"state_dir: \u201C/a\u201D", "smart quotes"},
                      {"state_dir: /a\u00A0", "no-break space"},
                      {"workers:\u00A01\nio: auto", "no-break space"},
                      {"log:\n\u00A0\u00A0level: info", ":4:1: this line is indented with a no-break space"},
                      {"state_dir: /a\x04", "control character"},
                      {"state_dir: !include a", "tag"},
                      {"state_dir: \"/a\nworkers: 1\n", ":3:12: this quote is never closed"},
                      {"state_dir: '/a", ":3:12: this quote is never closed"},
                      {"log: {level: info", "missing }"},
                  });
}

TEST(Mistakes, WithoutEnd) {
  std::string laughs = "x-0: &a0 [1, 1]\n";
  std::string ladder = laughs;
  for (int i = 1; i < 100; ++i) {
    laughs += concat("x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
    ladder += concat("x-", i, ": &a", i, " [*a", i - 1, "]\n");
  }
  const ScopedVariable large("PROXYD_TEST_LARGE", repeated("x", 100'000).c_str());
  expect_refusals("", {
                          {"routes: &a [*a]", ":1:13: this alias is inside its own anchor"},
                          {laughs, "expands to more than"},
                          {"a: " + repeated("${env:PROXYD_TEST_LARGE}", 1000), "expands to more than"},
                          {ladder, "nest more than 64"},
                          {repeated("[", 100'000), "nest more than 64"},
                          {repeated("- ", 1000), "nest more than 64"},
                          {"[" + repeated("1,", 1'000'001), "more than 1000000 values"},
                      });
}

TEST(Mistakes, InFlagsNameTheFlag) {
  EXPECT_EQ(message_of(load_flags(schema(), {.listen = {"x"}, .to = {"a:0"}, .io = "select"})),
            "--listen: \"x\" has no port: write host:80, :80 or unix:/path\n"
            "--to: \"a:0\" has no valid port: a port is from 1 to 65535\n"
            "--io: \"select\" is not `auto`, `io_uring` or `epoll`");
  EXPECT_TRUE(holds(message_of(load_flags(schema(), {.listen = {"80"}})), "--to is missing"));
  EXPECT_TRUE(holds(message_of(load_text(schema(), kSmallest, kPath, {.to = {"80"}})), "cannot go with"));
}

TEST(Files, ThatAreNoConfigAreRefused) {
  const ScratchFolder folder;
  const std::string pipe = folder.path() + "/pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const std::string large = folder.write(kSmallest);
  std::filesystem::resize_file(large, kGiB);
  const Cases cases{{folder.path(), "a directory"},
                    {pipe, "a pipe"},
                    {"/dev/zero", "a device"},
                    {large, "16 MiB"},
                    {folder.path() + "/absent", "No such file"}};
  for (const auto& [path, part] : cases) EXPECT_TRUE(holds(message_of(load_file(schema(), path)), part));
}

TEST(Files, GiveTheirControlPathDespiteMistakes) {
  const ScratchFolder folder;
  for (const char* text : {"wrkers: 1\ncontrol: a.sock\n", "log:\n\tlevel: info\ncontrol: a.sock\n",
                           "routes: [\nio: }\ncontrol: a.sock # here\n"}) {
    EXPECT_EQ(*control_path_in(folder.write(text)), folder.path() + "/a.sock");
  }
  EXPECT_EQ(*control_path_in(folder.write("routes: [")), default_control_path());
  EXPECT_TRUE(holds(message_of(control_path_in(folder.write("control: [a]"))), "control: expected a path"));
}

std::string with_route(const std::string& route) { return "listeners: [':8080']\nroutes: [" + route + "]\n"; }

std::string warnings_of(const std::string& text) {
  const Result<Loaded> loaded = load_text(schema(), text, kPath);
  if (!loaded) return loaded.error().message;
  std::string all;
  for (const std::string& warning : loaded->warnings) all += warning;
  return all;
}

TEST(Routes, RefuseEmptyValuesInTheLongFormToo) {
  EXPECT_TRUE(holds(refusal(with_route("{files: {root: }}")), "a folder is needed"));
  EXPECT_TRUE(holds(refusal(with_route("{files: {root: []}}")), "a folder is needed"));
  EXPECT_TRUE(holds(refusal(with_route("{redirect: {to: ''}}")), "`redirect` is empty"));
  EXPECT_TRUE(holds(warnings_of(with_route("{respond: 200, allow: }")), "everyone gets 403"));
}

TEST(Routes, DoNotTakeOffForAName) {
  const auto files_of = [](const std::string& route) {
    return accepted(with_route(route)).routes[0].get<files::Settings>().files;
  };
  EXPECT_FALSE(files_of("{files: off, redirect: /new}"));
  EXPECT_TRUE(files_of("{files: /, redirect: off}")) << "a route with two actions is refused";
  EXPECT_FALSE(files_of("{files: {root: /, fallback: off}}").value().fallback);
  const std::string inheriting = with_route("{files: /, rewrite: off}") + "route_defaults: {rewrite: /a}";
  EXPECT_FALSE(accepted(inheriting).routes[0].get<routing::RouteTraits>().rewrites_target);
}

TEST(Certificates, WarnIfNoListenerUsesThem) {
  EXPECT_TRUE(holds(warnings_of(kSmallest + "certificates: [{cert: a.pem, key: a.key, optional: true}]"),
                    "no listener has `tls`"));
}

TEST(Wire, IsDistrusted) {
  const std::string wire = load_text(schema(), kSmallest, kPath)->wire;
  // One cut leaves a whole wire with no origins, as release 0.1.0 writes it.
  size_t whole = 0;
  for (size_t size = 0; size < wire.size(); ++size) {
    const Result<Config> config = from_wire(schema(), wire.substr(0, size));
    if (!config) continue;
    EXPECT_TRUE(config->routes.size() == 1 && config->origins.routes.empty()) << size;
    ++whole;
  }
  EXPECT_EQ(whole, 1U);
  EXPECT_FALSE(from_wire(schema(), wire + "x"));
  for (size_t at = 0; at < wire.size(); ++at) {
    for (const char byte : {'\0', '\2', '\3', '\x7F', '\xFF'}) {
      std::string damaged = wire;
      damaged[at] = byte;
      if (const Result<Config> config = from_wire(schema(), damaged)) {
        EXPECT_LT(config->routes.at(0).get<backend::Settings>().backend, config->backends.size());
      }
    }
  }
  const std::string head = wire.substr(0, wire.find('\n') + 1) + "\1/";
  EXPECT_TRUE(holds(message_of(from_wire(schema(), head + repeated("\2\1", 100'000))), "damaged"));
  EXPECT_TRUE(holds(message_of(from_wire(schema(), head + "\2\xFF\xFF\xFF\xFF\x0F")), "damaged"));
}

}  // namespace
}  // namespace proxyd::config
