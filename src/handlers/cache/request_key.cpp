#include "handlers/cache/request_key.h"

#include "services/cache/checksum.h"

namespace proxyd::cache {
namespace {

using http::FieldId;
using request::Request;
using request::Template;

// With its length, a part cannot pass for the start of the next.
void add_part(std::string& text, std::string_view part) {
  text.append(bytes_of(static_cast<uint32_t>(part.size()))).append(part);
}

std::pair<std::string_view, std::string_view> split_query(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  return {path, target.substr(path.size())};
}

// Whether the authority says no more than the host does.
bool is_plain(std::string_view authority, const Request& request) {
  const std::string_view usual_port = request.client.scheme == "https" ? ":443" : ":80";
  if (authority.ends_with(usual_port)) authority.remove_suffix(usual_port.size());
  return equals_ignoring_case(authority, request.host);
}

}  // namespace

void normalize_authority(Request& request) {
  http::RequestHead& head = *request.upstream_head;
  for (const std::string_view authority : {request.head.authority, request.client.authority}) {
    if (authority == request.host || !is_plain(authority, request)) continue;
    if (head.authority == authority) head.authority = request.host;
    for (http::Field& field : head.fields.editable()) {
      if (field.value == authority) field.value = request.host;
    }
  }
}

KeyMaker::KeyMaker(const Template& key, std::string_view scope, bool copies_fields)
    : key_(key),
      copies_fields_(copies_fields),
      has_host_(has_part("host") || has_part("http_host")),
      has_query_(has_part("request_uri") || has_part("args") || has_part("query_string") ||
                 has_part("request")),
      has_cookies_(key.uses("cookie_") || has_part("http_", "cookie")) {
  std::string described(scope);
  for (const Template::Part& part : key.parts)
    add_part(described, part.is_text() ? part.text : '$' + part.name());
  scope_ = bytes_of(limits::siphash({}, described));
}

// A map may give many values one result, so what it reads does not count.
bool KeyMaker::has_part(std::string_view variable, std::string_view argument) const {
  return std::ranges::any_of(key_.parts, [&](const Template::Part& part) {
    return part.variable != nullptr && part.variable->name == variable &&
           equals_ignoring_case(part.text, argument);
  });
}

RequestKey KeyMaker::make(const Request& request) const {
  static thread_local std::string text;
  text = scope_;
  for (const Template::Part& part : key_.parts) {
    if (!part.is_text()) add_part(text, Template::raw_value(part, request));
  }
  if (has_host_) add_host(request, text);
  add_target(request, text);
  return {request.arena().copy(text), url_of(request), credentials_of(request)};
}

// Applications build links from these, so `Host: example.com:1` must not spoil the page of example.com.
void KeyMaker::add_host(const Request& request, std::string& text) const {
  for (const std::string_view authority : {request.head.authority, request.client.authority})
    add_part(text, is_plain(authority, request) ? "" : authority);
}

// A reroute or a rewrite may send two requests for one URL to different places. And $uri is the same for
// `/a%2Fb` and `/a/b`, though the backend may have a page for one and a 404 for the other.
void KeyMaker::add_target(const Request& request, std::string& text) const {
  const auto [sent_path, sent_query] = split_query(request.sent_target);
  const auto [path, query] = split_query(request.upstream_head->target);
  add_part(text, path == sent_path && path == request.target.path ? "" : path);
  if (has_query_ && query != sent_query) add_part(text, query);
}

Url KeyMaker::url_of(const Request& request) const {
  Url url = Url::of(has_host_ ? request.host : Url::kAnyHost, request.sent_target, request.arena());
  if (!has_query_) url.target = request.arena().join({url.path(), Url::kAnyQuery});
  return url;
}

Credentials KeyMaker::credentials_of(const Request& request) const {
  const http::Fields& sent = request.head.fields;
  const http::Fields& forwarded = request.upstream_head->fields;
  const bool sends_authorization = sent.find(FieldId::authorization) != nullptr;
  const bool has_authorization = sends_authorization || forwarded.find(FieldId::authorization) != nullptr;
  const bool sends_cookies =
      sent.find(FieldId::cookie) != nullptr && (copies_fields_ || forwarded.find(FieldId::cookie) != nullptr);
  const request::AuthState& auth = request.auth;
  const bool covers_authorization = sends_authorization && (has_part("http_", "authorization") ||
                                                            (!auth.user.empty() && has_part("remote_user")));
  const auto covers_forward_auth = [&] {
    return has_part("remote_user") && !auth.answer->fields.joined("Remote-User", request.arena()).empty();
  };
  return {.has_authorization = has_authorization,
          .is_outside_key = (has_authorization && !covers_authorization) ||
                            (sends_cookies && !(has_cookies_ && covers_cookies(sent))) ||
                            (auth.answer != nullptr && !covers_forward_auth()) ||
                            (request.connection.certificate && !has_part("ssl_client_s_dn"))};
}

// $cookie_NAME gives the first cookie of that name in any case, and an application may read another.
bool KeyMaker::covers_cookies(const http::Fields& fields) const {
  if (has_part("http_", "cookie")) return true;
  std::vector<std::string_view> seen;
  for (const http::Field& field : fields) {
    for (std::string_view list = field.id == FieldId::cookie ? field.value : ""; !list.empty();) {
      std::string_view cookie = trim(take_until(list, ';'));
      if (cookie.empty()) continue;
      const bool has_value = cookie.find('=') != kNowhere;
      const std::string_view name = trim(take_until(cookie, '='));
      const auto is_same = [name](std::string_view other) { return equals_ignoring_case(name, other); };
      const auto is_named = [name](const Template::Part& part) {
        return part.variable != nullptr && part.variable->name == "cookie_" &&
               equals_ignoring_case(part.text, name);
      };
      if (!has_value || std::ranges::none_of(key_.parts, is_named) || std::ranges::any_of(seen, is_same))
        return false;
      seen.push_back(name);
    }
  }
  return true;
}

}  // namespace proxyd::cache
