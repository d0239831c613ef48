#include "config/other_proxies.h"
#include "config/schema.h"
#include "core/base/text.h"
#include "support.h"

namespace proxyd::config {
namespace {

using AdviceCases = std::vector<std::pair<std::string, std::string>>;

const std::string kBeforeRoutes = "listeners: [':8080']\nroutes:\n";

std::string warnings_in(const std::string& text) {
  const Result<Loaded> loaded = load_text(schema(), text, kPath);
  if (!loaded) throw std::runtime_error(loaded.error().message);
  std::string all;
  for (const std::string& warning : loaded->warnings) all += warning + '\n';
  return all;
}

// An empty part stands for no warning.
void expect_warnings(const std::string& prefix, const AdviceCases& cases) {
  for (const auto& [text, part] : cases) {
    const std::string warnings = warnings_in(prefix + text);
    EXPECT_TRUE(holds(warnings, part)) << text;
    EXPECT_EQ(warnings.empty(), part.empty()) << text << '\n' << warnings;
  }
}

// The advice must be the only mistake, with no list of keys or wrong guess beside it.
void expect_advice(const std::string& prefix, const AdviceCases& cases) {
  for (const auto& [text, part] : cases) {
    const std::string message = refusal(prefix + text);
    EXPECT_TRUE(holds(message, part)) << text;
    EXPECT_EQ(message.rfind(kPath), 0U) << message;
    for (const char* noise : {"check the indentation", "; expected ", "did you mean"})
      EXPECT_FALSE(holds(message, noise)) << message;
  }
}

TEST(Advice, OnADenyThatCoversAllow) {
  expect_warnings(kBeforeRoutes + "- respond: 200\n  ",
                  {
                      {"allow: 10.0.0.0/8\n  deny: 0.0.0.0/0", "every client gets 403: leave `deny` out"},
                      {"allow: 10.0.0.0/8\n  deny: [10.0.0.0/9, 10.128.0.0/9]", "covers all of `allow`"},
                      {"allow: [10.1.2.3, 'fd00::1']\n  deny: private", "every client"},
                      {"allow: [loopback, private]\n  deny: 0.0.0.0/0", "every IPv4 client"},
                      {"allow: 10.1.2.3\nroute_defaults: {deny: private}", "give this route `deny: []`"},
                      {"allow: 10.1.2.3\n  deny: []\nroute_defaults: {deny: private}", ""},
                      {"allow: 10.0.0.0/8\n  deny: [10.0.0.0/9, 10.128.0.0/10]", ""},
                      {"allow: '2001:db8::/32'\n  deny: 0.0.0.0/0", ""},
                      {"deny: 0.0.0.0/0", ""},
                  });
  expect_warnings(kSmallest, {{"route_defaults: {allow: private, deny: private}", "covers all"}});
}

TEST(Advice, OnValuesThatMeanSomethingElse) {
  expect_warnings(kBeforeRoutes,
                  {
                      {"- {host: [a.test, _], respond: 200}", "leave `host` out"},
                      {"- respond: 403\n  path: /a\u00A0# why", "makes the comment part"},
                      {"- respond: 444", "write `close: true`"},
                      {"- respond: {status: 444}", "write `close: true`"},
                      {R"(- {path_regex: "\badmin", respond: 403})", "use single quotes"},
                      {R"(- {path_regex: '\badmin', respond: 403})", ""},
                      {R"(- {path_regex: '~* \.php$', respond: 403})", "leave out ~"},
                      {"- path: /admin;\n  respond: 403", "the semicolon is part"},
                      {"- path: '/admin;'\n  respond: 403", ""},
                      {"- respond: 200\n  response_headers:\n    set:\n      A: max-age=1;", ""},
                      {R"(- respond: {body: "a\u200Bb"})", ""},
                      {"- {path: \"/ad\u200Bmin\", respond: 403}", "zero-width"},
                      {"- respond: {body: \"a\u00A0b \u2014 \U0001F469\u200D\U0001F4BB\"}", ""},
                  });
}

TEST(Advice, OnOtherProxiesDirectivesAndVariables) {
  const std::string headers = "- backend: a:1\n  request_headers: {set: {X-A: ";
  expect_advice(kBeforeRoutes,
                {
                    {"- proxy_pass: http://127.0.0.1:8000", "write `backend: "},
                    {"- proxy-pass: http://127.0.0.1:8000", "write `backend: "},
                    {"- proxyPass: http://127.0.0.1:8000", "write `backend: "},
                    {"- respond: 200\naccess_log: /var/log/a", "write `log.access`"},
                    {"- reverse_proxy: localhost:8000", "write `backend: "},
                    {"- {server_name: a.test, backend: 'a:1'}", "write `host`"},
                    {"- backend: a:1\n  proxy_set_header Host: $host", "`request_headers"},
                    {"- backend: a:1\n  gzip_types: text/css", "`compress: true`"},
                    {"- path: /\n  proxy_pass http://app;\n  priority: low", "write `backend: "},
                    {"- location / {\n    proxy_pass http://app;\n  }", "a list of `routes`"},
                    {"- backend: http://$upstream", "takes no variables"},
                    {"- proxy_pass http://app;", "write `backend: "},
                    {"- backend: a:1\n  max_body: 10m;", "no semicolon"},
                    {"- {backend: 'a:1', path: '~ \\.php$'}", "goes in `path_regex`"},
                    {"- {backend: 'a:1', deny: all}", "`allow` alone refuses"},
                    {"- backend: a:1\nclient_max_body_size: 10m", "write `max_body`"},
                    {headers + "$proxy_add_x_forwarded_for}}", "sends X-Forwarded-For by itself"},
                    {"- backend: a:1\n  proxy_cache: zone", "write `cache: true`"},
                    {"- backend: a:1\n  fastcgi_cache_valid: 10m", "write `cache.ttl`"},
                    {"- backend: a:1\n  proxy_cache_lock: on", "always does that"},
                    {headers + "$upstream_cache_status}}", "write $cache_status"},
                    {headers + "$server_addr}}", "nothing like"},
                    {headers + "$content_length}}", "$http_content_length"},
                    {"- redirect: https://$hostname$request_uri", "write $host"},
                });
  EXPECT_TRUE(holds(refusal(kSmallest + "backends: {a: {server: 'a:1'}}"), "did you mean \"servers\""));
}

TEST(Advice, OnAnotherProxysFile) {
  expect_advice(
      "# A comment: with a colon.\n",
      {
          {"user www-data;\nevents {\n\tworker_connections 768;\n}", ":2:1: this looks like an nginx"},
          {"server {\n  listen 80;\n  location / { proxy_pass http://app; }\n}", "an nginx config"},
          {"log_format main 'to: $host';\nserver {\n}", "an nginx config"},
          {"upstream app {\n  server 127.0.0.1:8000;\n}", "an nginx config"},
          {"{\n\temail a@example.com\n}\nexample.com {\n\treverse_proxy :8000\n}", "a Caddyfile"},
          {"localhost\n\nfile_server browse", "a Caddyfile"},
          {"global\n\tmaxconn 256\nfrontend web\n\tbind *:80", "an HAProxy config"},
          {"<VirtualHost *:80>\n</VirtualHost>", "an Apache config"},
      });
  EXPECT_EQ(warnings_in(kBeforeRoutes + "- respond:\n    body: |\n      server {\n      listen 80;\n"), "");
}

TEST(Advice, OnBackslashesAndPastedCharacters) {
  expect_advice(kBeforeRoutes,
                {
                    {"- respond: 403\n  path_regex: \"\\.php$\"", R"(use single quotes, as in '\.php$')"},
                    {R"(- {respond: 403, path_regex: "^/[a-z]:\d+"})", "use single quotes"},
                    {R"(- {respond: 403, path_regex: "\x{e9}"})", "use single quotes"},
                    {"- path:\u00A0/a\n\n  # why\n  respond: 200", ":3:8: a no-break space"},
                    {"- path:\xA0/a\n  respond: 200", "Windows-1252"},
                    {"-\u00A0path: /a\n\n  respond: 200", ":3:2: a no-break space"},
                    {"- respond: 200\n\u2003\u2003path: /a", "not a space in YAML"},
                    {"- respond: 200\n  path:\u200B /a\n\n  priority: low", ":4:8: there is an invisible"},
                    {"- respond: 200\n  pa\u00ADth: /a", "invisible"},
                    {"- respond: 200\n  p\u0430th: /a", "not ASCII"},
                    {"- respond: 200\n  host: \u2018a.test\u2019", "smart quotes"},
                    {"\u2212 respond: 200\n\n  path: /a", "not a hyphen"},
                });
  const std::string block = "- respond:\n    body: |\n      \u201CHello\u201D\n  host: a.test\n  path: [/a";
  EXPECT_FALSE(holds(refusal(kBeforeRoutes + block), "smart quotes"));
}

TEST(Advice, NeverDescribesAValueFromTheEnvironment) {
  for (const char* secret : {"/$proxy_add_x_forwarded_for", "proxy_pass hunter;", "/$cookies_hunter"}) {
    const ScopedVariable variable("S", secret);
    const std::string message = refusal(kBeforeRoutes + "- backend: a:1\n  rewrite: ${env:S}");
    EXPECT_TRUE(holds(message, "${env:S}"));
    for (const char* piece : {"hunter", "orward", "cookie", "directive"}) EXPECT_FALSE(holds(message, piece));
  }
}

// Looks for the setting anywhere in the schema.
bool has_setting(const Section& section, std::string_view path, bool may_descend) {
  std::string_view rest = path;
  const std::string_view name = take_until(rest, '.');
  return std::ranges::any_of(section.keys, [&](const Key& key) {
    const Section* inner = key.shape.section.get();
    if (key.name == name && (rest.empty() || (inner != nullptr && has_setting(*inner, rest, false))))
      return true;
    return may_descend && inner != nullptr && has_setting(*inner, path, true);
  });
}

TEST(Advice, NamesOnlySettingsThatExist) {
  for (const std::span<const Translation> table : {directive_translations(), variable_translations()}) {
    for (const Translation& row : table) {
      for (std::string_view rest = row.advice; take_until(rest, '`'), !rest.empty();) {
        std::string_view code = take_until(rest, '`');
        EXPECT_TRUE(has_setting(schema().root(), take_until(code, ':'), true)) << row.advice;
      }
    }
  }
}

TEST(SpoolSettings, TheDefaultShareHasRoomForTheLargestBufferedBody) {
  const auto share = [](const std::string& text) { return accepted(text).clients.per_ip.spool.bytes; };
  EXPECT_EQ(share(kSmallest), kGiB);
  EXPECT_EQ(share(kSmallest + "clients: {max_body: 4g}"), 4 * kGiB + 512 * kMiB);
  EXPECT_EQ(share(kSmallest + "route_defaults: {max_body: 2g}"), 2 * kGiB + 512 * kMiB);
  EXPECT_EQ(share(kSmallest + "clients: {max_body: off}"), ByteSize::unlimited().bytes);
  EXPECT_EQ(share(kSmallest + "clients: {max_body: 4g, per_ip: {spool: 2g}}"), 2 * kGiB);
  EXPECT_EQ(share(kBeforeRoutes + "- {backend: 'a:1', max_body: 4g, buffer_request: false}"), kGiB);
  EXPECT_EQ(share(kBeforeRoutes + "- {job: q, max_body: off}\njobs: {q: {backend: 'a:1'}}"), kGiB);
  EXPECT_EQ(accepted(kSmallest + "clients: {max_body: off}").clients.per_ip.download_spool.bytes, 512 * kMiB);
}

TEST(SpoolSettings, ABodyThatCanNeverFitIsWarnedOf) {
  expect_warnings(kSmallest, {
                                 {"clients: {per_ip: {spool: 16m}}", "than `clients.per_ip.spool` can hold"},
                                 {"clients: {max_body: off, per_ip: {spool: 16m}}", "`clients.per_ip.spool`"},
                                 {"buffers: {disk: 64m}", "than `buffers.disk` can hold"},
                                 {"clients: {max_body: 20g}", ":3:21: `max_body` allows"},
                                 {"clients: {max_body: 4g}", ""},
                                 {"clients: {max_body: off}", ""},
                                 {"clients: {max_body: 1m}\nbuffers: {disk: 0}", ""},
                                 {"route_defaults: {buffer_request: false}\nbuffers: {disk: 64m}", ""},
                             });
  expect_warnings(kBeforeRoutes + "- job: q\njobs: {q: {backend: 'a:1'}}\n",
                  {{"buffers: {disk: 8m}", "`buffers.disk`"}, {"buffers: {disk: 16m}", ""}});
}

}  // namespace
}  // namespace proxyd::config
