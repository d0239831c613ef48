#include "core/base/text.h"
#include "support.h"

namespace proxyd::config {
namespace {

// Also checks that the dump loads with as many warnings as the original, and is its own dump.
std::string dump_of(const std::string& text) {
  const Result<Loaded> first = load_text(schema(), text, kPath, {.dump = true});
  if (!first) throw std::runtime_error(first.error().message);
  const Result<Loaded> second = load_text(schema(), first->dump, kPath, {.dump = true});
  if (!second) throw std::runtime_error(second.error().message + '\n' + first->dump);
  EXPECT_EQ(second->warnings.size(), first->warnings.size()) << testing::PrintToString(second->warnings);
  EXPECT_EQ(second->dump, first->dump);
  return first->dump;
}

TEST(Dump, WritesOutShorthandsAnchorsAndDefaults) {
  const std::string dump = dump_of(R"(
x-base: &base {retries: 7, health: true}
listeners: ':80'
backends: {app: {<<: *base, servers: 127.0.0.1:1}, secure: 'https://127.0.0.1:2'}
routes: [{path: /a, respond: 204, compress: true}, {backend: app}])");
  for (const char* part :
       {"listeners:\n  - address: \":80\"\n    backlog: 4096\n", "retries: 7\n", "path: /healthz\n",
        "header_timeout: 10s\n", "      - address: 127.0.0.1:1\n        weight: 1\n",
        "  - path: /a\n    respond:\n      status: 204\n", "  - backend: app\n"})
    EXPECT_TRUE(holds(dump, part));
  EXPECT_EQ(dump.find("x-base"), kNowhere);
  // Only the backend with an https:// server may have `tls` without a warning.
  EXPECT_GT(dump.find("verify: true"), dump.find("  secure:"));
  EXPECT_TRUE(holds(dump, "verify: true"));
}

TEST(Dump, ARouteStillInheritsAndOverrides) {
  const std::string dump = dump_of(R"(
listeners: ':80'
route_defaults: {rate: 5/s, burst: 9, rewrite: /x}
routes: [{path: /a, rate: 1/s, strip_prefix: true, backend: ':1'}, {backend: ':1'}])");
  EXPECT_EQ(dump.substr(dump.find("\nroutes:")),
            "\nroutes:\n  - path: /a\n    backend: \":1\"\n    strip_prefix: true\n    rate: 1/s\n  - "
            "backend: \":1\"\n");
}

TEST(Dump, KeepsQuotesAndAnyText) {
  const std::string dump = dump_of(concat(R"(
listeners: ':80'
maps: {m: {from: $uri, values: {"": a, "null": ~, "a: b": "#", )",
                                          std::string(900, 'k'), R"(: c}}}
routes:
  - {when: {$arg_a: true, $arg_b: "true", $arg_c: '~\d'}, respond: {body: "\u00e9\u200b\t\x7f\x01\n'\"\U0001F600"}})"));
  EXPECT_TRUE(holds(dump, "$arg_a: true\n      $arg_b: \"true\"\n      $arg_c: '~\\d'\n"));
}

TEST(Dump, HidesSecretsButNotWhereTheyComeFrom) {
  const ScopedVariable secret("DUMP_SECRET", "s3cret-env");
  const ScopedVariable on("DUMP_ON", "true");
  const std::string dump = dump_of(R"(
listeners: ':80'
maps:
  plan: {from: $http_x_api_key, values: {s3cret-1: gold, '~^s3cret(\d)(?P<tier>.)': $1$tier}, default: free}
  upstream_token: {from: $host, values: {a.test: s3cret-2}}
backends: {token-service: {servers: ':1', health: '/up?a=1&token=s3cret-3'}}
jobs:
  a: {backend: token-service, store: 'redis://ann:s3cret/@4@127.0.0.1'}
  b: {backend: token-service, store: 'redis://:${env:DUMP_SECRET}@127.0.0.1'}
  c: {backend: token-service, store: '${env:DUMP_UNSET:-redis://s3cret-5@127.0.0.1}'}
  d: {backend: token-service, store: 'rediss://:s3cret/ #s3cret@127.0.0.1'}
  e: {backend: token-service, store: 'redis+sentinel://s3cret?s3cret@a,b/m?sentinel_password=$s3cret@ }#s3cret&sentinel_user=sam'}
  f: {backend: token-service, store: '${env:DUMP_UNSET:-rediss+sentinel://a/m?sentinel_password=s3cret-12}'}
fleet: 'redis+sentinel://a/m?sentinel_password=${env:DUMP_SECRET}'
routes:
  - when: [{$cookie_session: '~(?P<who>s3cret)', $cookie_beta: "on"}, {$arg_key: [$s3cret, s3cret-6], $http_authorization: true}]
    backend: token-service
    compress: ${env:DUMP_ON}
    request_headers:
      set: {Authorization: 'Bearer ${env:DUMP_SECRET}', X-Token: $who, X-Other: Bearer s3cret-7,
            X-Api-Key: '${env:DUMP_UNSET:-s3cret-8}', X-Plain: shown}
    response_headers: {add: {Set-Cookie: [a=s3cret-9], WWW-Authenticate: Basic realm=x}}
  - {unless: {$http_x_secret: s3cret-10}, redirect: 'https://bob:s3cret-11@example.com/@bob'}
  - {path: /a, job: a})");
  EXPECT_EQ(dump.find("s3cret"), kNowhere) << dump;
  for (const char* part :
       {": gold\n", "default: free\n", "a.test: ", "/up?a=1&token=hidden-", "redis://ann:hidden-",
        "redis://:${env:DUMP_SECRET}@127.0.0.1", "$cookie_beta: \"on\"", "$http_authorization: true",
        "compress: \"${env:DUMP_ON}\"", "Bearer ${env:DUMP_SECRET}", "X-Token: $who", "X-Plain: shown",
        "${env:DUMP_UNSET:-hidden-", "Basic realm=x", "@example.com/@bob", "# Each hidden-N",
        "@a,b/m?sentinel_password=hidden-", "&sentinel_user=sam", "?sentinel_password=${env:DUMP_SECRET}"})
    EXPECT_TRUE(holds(dump, part));
}

TEST(Dump, HidesSecretsThatOnlyTheirFormOrTheirUseGivesAway) {
  const std::string dump = dump_of(R"(
listeners: ':80'
maps:
  caller: {from: $http_x_caller, values: {Bearer s3cret-1: ann, plain: bob}}
  onward: {from: $host, values: {a.test: Bearer s3cret-2}}
  tenant: {from: $host, values: {b.test: s3cret-3}}
routes:
  - {when: {$args: token=s3cret-4}, respond: 204, request_headers: {set: {X-Api-Key: $tenant}}}
  - {when: {$arg_pass: s3cret-5, $arg_sig: s3cret-6, $arg_bypass: shown}, respond: {body: $caller $onward}})");
  EXPECT_EQ(dump.find("s3cret"), kNowhere) << dump;
  for (const char* part : {"plain: bob", "Bearer hidden-", "X-Api-Key: $tenant", "$arg_bypass: shown"})
    EXPECT_TRUE(holds(dump, part));
}
}  // namespace
}  // namespace proxyd::config
