// The input is the value of every field that a variable, CORS or a response's rewriting takes apart. No
// result may have a control character, lead to another host, or let in a foreign origin.
#include "handlers/cors/policy.h"
#include "handlers/rewrite/cookies.h"
#include "handlers/rewrite/locations.h"
#include "request/targets.h"
#include "support/input.h"
#include "unit/support/fake_request.h"

namespace proxyd::fuzz {
namespace {

using request::Template;

void check_variables(const request::Request& request) {
  static const Template kAll =
      *Template::parse("/x$cookie_a$arg_a$trace_id$remote_user$request?$arg_a$cookie_a");
  PROXYD_CHECK(!has_control(kAll.expand(request, Template::Use::header), "\t"));
  const std::string_view url = kAll.expand(request, Template::Use::url);
  PROXYD_CHECK(!has_control(url) && !contains(url, " ") && !contains(url, "#"));
}

void check_locations(const request::Request& request, std::string_view value) {
  static const rewrite::LocationRules kRules{{{.from = "http://inner/", .to = *Template::parse("/")}}};
  http::Fields fields(request.arena());
  fields.add("Location", value);
  fields.add("Refresh", value);
  kRules.apply(request, "/app", fields);
  const std::string_view location = fields.value_of(http::FieldId::location);
  PROXYD_CHECK(location == value || location.starts_with("http://example.com/app/") ||
               (location.starts_with('/') && !location.starts_with("//")));
  PROXYD_CHECK(!has_control(fields.value_of(http::FieldId::refresh), "\t"));
}

void check_cookie(const request::Request& request, std::string_view value) {
  static const rewrite::CookieRules kRules{
      {{"", *Template::parse("/app")}}, {{"inner", *Template::parse("$http_origin")}}, {"Secure"}};
  const std::string_view cookie = kRules.apply(request, value);
  PROXYD_CHECK(cookie.starts_with(value.substr(0, value.find(';'))) && cookie.ends_with("; Secure"));
  PROXYD_CHECK(std::ranges::count(cookie, ';') <= std::ranges::count(value, ';') + 1);
}

void check_origin(std::string_view value) {
  static const cors::OriginRule kWildcard = *cors::OriginRule::parse("https://*.a.test");
  PROXYD_CHECK(!kWildcard.accepts(value) ||
               http::is_valid_authority(value.substr(std::string_view("https://").size())));
  if (const Result<cors::OriginRule> rule = cors::OriginRule::parse(value); !rule)
    PROXYD_CHECK(!rule.error().message.empty());
}

}  // namespace

void check_input(std::string_view bytes) {
  if (has_control(bytes, "\t")) return;  // No parser lets such a value through.
  static test::FakeWorker worker;
  const std::string target = concat("/?", bytes);
  test::FakeRequest sent(worker, "GET",
                         http::is_valid_target(target, "GET") && !contains(bytes, "#") ? target : "/");
  for (const char* name : {"Cookie", "traceparent", "Authorization", "Origin"})
    sent.head.fields.add(name, bytes);
  request::Request& request = sent.begun();
  request.backend.server = std::make_shared<const std::string>("127.0.0.1:8000");
  check_variables(request);
  check_locations(request, bytes);
  check_cookie(request, bytes);
  check_origin(bytes);
  if (const auto accel = request::parse_servers_target(bytes, request.arena()))
    PROXYD_CHECK(http::is_valid_target(accel->forwarded, "GET") &&
                 !contains(concat(accel->path, '/'), "/../"));
}

}  // namespace proxyd::fuzz
