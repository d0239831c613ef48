#include "config/other_proxies.h"

#include <array>

#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr CharSet kDirectiveCharacters = CharSet::alphanumerics_and("_-<");

// In each table of this file, the first matching row wins.
constexpr auto kDirectives = std::to_array<Translation>({
    {"proxy_pass reverse_proxy use_backend default_backend",
     "write `backend: 127.0.0.1:8000` in a route, or give it a name from `backends`"},
    {"http server location frontend handle",
     "write a list of `routes`, each with its `host` or `path` and an action such as `backend`"},
    {"upstream", "name groups of servers under `backends`, as in `backends: {app: [127.0.0.1:8000]}`"},
    {"listen bind", "write `listeners: [\":8080\"]` at the top level"},
    {"server_name", "write `host` in a route"},
    {"worker_processes nbthread", "write `workers` at the top level"},
    {"events worker_connections worker_rlimit_nofile maxconn", "write `max_connections` at the top level"},
    {"ssl_certificate ssl_certificate_key", "list them in `certificates`, and give the listener `tls: true`"},
    {"ssl_protocols", "write `tls.min_version` in a listener"},
    {"ssl_client_certificate ssl_verify_client", "write `tls.client_ca` in a listener"},
    {"proxy_set_header header_up",
     "write `request_headers: {set: {Name: value}}`; Host and X-Forwarded-For are sent without it"},
    {"add_header proxy_hide_header expires header_down",
     "write `response_headers` in a route, with `set`, `add`, `on_success` or `remove`"},
    {"return redir", "write `redirect` or `respond` in a route"},
    {"alias", "write `files` in a route, with `strip_prefix: true`"},
    {"file_server", "write `files` in a route"},
    {"try_files",
     "write `files.try`, `files.fallback` or `files.reroute`, or give one route both `files` and `backend`"},
    {"error_page", "write `error_pages: {502: down.html}` for a file, or `reroute_on: {404: /missing}`"},
    {"proxy_intercept_errors handle_errors", "write `reroute_on` in a route"},
    {"autoindex", "write `files.listing`"},
    {"if", "write `when` or `unless` in a route"},
    {"map geo", "write `maps` at the top level, or `client` in a route for addresses"},
    {"split_clients", "give a route shares, as in `backend: {blue: 95, green: 5}`, with `split_by`"},
    {"auth_basic* basic_auth basicauth", "write `auth: {basic: users.htpasswd}` in a route"},
    {"auth_request* forward_auth", "write `auth.forward` in a route"},
    {"proxy_redirect", "write `rewrite_location` in a route"},
    {"proxy_cookie_*", "write `cookies` in a route"},
    {"limit_rate*", "write `bandwidth` in a route"},
    {"ssl_ciphers", "write `tls.ciphers` in a listener"},
    {"ssl_reject_handshake", "write `tls.unknown_name: reject` in a listener"},
    {"gzip_static", "write `files.precompressed`"},
    {"gzip* brotli* encode", "write `compress: true` in a route, or in `route_defaults`"},
    {"client_max_body_size", "write `max_body` in a route, or under `clients`"},
    {"large_client_header_buffers", "write `clients.max_header`"},
    {"client_header_timeout", "write `clients.header_timeout`"},
    {"client_body_timeout send_timeout", "write `clients.io_timeout`"},
    {"keepalive_timeout", "write `clients.idle_timeout`"},
    {"proxy_connect_timeout", "write `connect_timeout` in a backend"},
    {"proxy_read_timeout proxy_send_timeout", "write `response_timeout` in a backend or a route"},
    {"proxy_request_buffering", "write `buffer_request` in a route"},
    {"proxy_buffering", "write `buffer_response` in a route"},
    {"proxy_next_upstream*", "write `retries` and `retry_on` in a backend"},
    {"proxy_ssl_*", "write `tls` in a backend"},
    {"least_conn ip_hash hash lb_policy", "write `balance` in a backend"},
    {"max_conns", "write `slots` in a backend"},
    {"max_fails fail_timeout", "write `eject` in a backend"},
    {"limit_req*",
     "write `rate`, `burst` and `rate_key` in a route, or the first two under `clients.per_ip`"},
    {"limit_conn*", "write `clients.per_ip.connections`"},
    {"limit_except", "write `methods` in a route"},
    {"set_real_ip_from real_ip_*", "write `clients.trusted_proxies` and `clients.real_ip_header`"},
    {"resolver", "write `dns.servers`"},
    {"error_log", "write `log.error`"},
    {"log_format", "write `log.format`"},
    {"stub_status", "write `metrics: true` in a route"},
    {"proxy_http_version proxy_buffer* sendfile tcp_nopush tcp_nodelay server_tokens ssl_session_* pid",
     "leave it out, since proxyd needs no such setting"},
    {"proxy_cache_path fastcgi_cache_path uwsgi_cache_path",
     "write `cache: true` in a route; `cache.memory` and `cache.disk` at the top level bound the one store"},
    {"proxy_cache_valid fastcgi_cache_valid uwsgi_cache_valid", "write `cache.ttl` in a route"},
    {"proxy_cache_key fastcgi_cache_key uwsgi_cache_key", "write `cache.key` in a route"},
    {"proxy_cache_bypass fastcgi_cache_bypass uwsgi_cache_bypass proxy_no_cache fastcgi_no_cache "
     "uwsgi_no_cache",
     "write `cache.bypass` in a route"},
    {"proxy_cache_use_stale fastcgi_cache_use_stale uwsgi_cache_use_stale proxy_cache_background_update "
     "fastcgi_cache_background_update uwsgi_cache_background_update",
     "write `cache.stale_if_error` or `cache.stale_while_revalidate` in a route"},
    {"proxy_cache_lock* fastcgi_cache_lock* uwsgi_cache_lock* proxy_cache_revalidate "
     "fastcgi_cache_revalidate "
     "uwsgi_cache_revalidate",
     "leave it out, since a route with `cache` always does that"},
    {"proxy_cache_purge fastcgi_cache_purge uwsgi_cache_purge", "leave it out, and run proxyctl cache purge"},
    {"proxy_cache* fastcgi_cache* uwsgi_cache*", "write `cache: true` in a route"},
    {"fastcgi_param uwsgi_param", "write `params` in a route"},
    {"fastcgi_* php_fastcgi", "write `php` in a route, or `protocol: fastcgi` in a backend"},
    {"uwsgi_*", "write `protocol: uwsgi` in a backend"},
    {"grpc_*", "write `protocol: http2` in a backend"},
    {"scgi_* sub_filter", "proxyd has nothing like it"},
});

constexpr auto kVariables = std::to_array<Translation>({
    {"proxy_add_x_forwarded_for",
     "proxyd sends X-Forwarded-For by itself, so leave this rule out; behind a balancer, set "
     "`clients.trusted_proxies`"},
    {"connection_upgrade", "WebSockets pass with no setting, so leave this rule out"},
    {"hostname", "write $host"},
    {"proxy_host proxy_port", "write the backend's host or port itself"},
    {"document_uri", "write $uri"},
    {"binary_remote_addr realip_remote_addr proxy_protocol_addr", "write $remote_addr"},
    {"https", "write $scheme"},
    {"content_type", "write $http_content_type"},
    {"content_length", "write $http_content_length"},
    {"bytes_sent", "write $body_bytes_sent"},
    {"document_root realpath_root request_filename fastcgi_*",
     "for PHP, write `php` in a route, which sets the script's variables itself"},
    {"upstream_cache_status", "write $cache_status"},
    {"server_addr request_length", "proxyd has nothing like that one of nginx's"},
});

struct ValueHint {
  std::string_view setting;  // the end of the setting's dotted path
  std::string_view part;     // text that the value contains
  std::string_view advice;
};

constexpr auto kValueHints = std::to_array<ValueHint>({
    {"routes.path", "~", "a regular expression goes in `path_regex`, and `path` needs no modifier"},
    {"routes.path", "= ", "write `path_exact` for one path alone"},
    {".backend", "$", "a backend takes no variables: write a route for each, with `when`"},
    {".backend", "uwsgi://", "give the address alone, in a backend with `protocol: uwsgi`"},
    {".backend", "grpc://", "give the address alone, in a backend with `protocol: http2`"},
    {".backend", "h2c://", "give the address alone, in a backend with `protocol: http2`"},
    {"servers.address", "uwsgi://", "give the address alone, and `protocol: uwsgi`"},
    {"servers.address", "grpc://", "give the address alone, and `protocol: http2`"},
    {"servers.address", "h2c://", "give the address alone, and `protocol: http2`"},
    {"routes.host", " ", "write several as a list, as in [a.example, b.example]"},
    {"listeners.address", " ", "options are keys beside `address`, as in {address: \":443\", tls: true}"},
    {"servers.address", " ", "options are keys beside `address`, as in {address: \"app:80\", weight: 2}"},
    {"respond.status", " ", "write `respond: {status: 200, body: text}`, or `redirect` for a URL"},
    {".balance", "least", "the fewest requests in progress is `least_busy`"},
    {".deny", "all", "`allow` alone refuses everyone else, and `respond: 403` refuses all"},
    {".allow", "all", "leave `allow` out to let everyone in"},
});

// Each row has words that begin a line in another proxy's format, and the name of that format.
constexpr auto kFormats = std::to_array<Translation>({
    {"worker_processes events http upstream location server_name proxy_pass", "an nginx config"},
    {"global defaults frontend backend bind", "an HAProxy config"},
    {"reverse_proxy file_server php_fastcgi handle handle_path redir respond encode", "a Caddyfile"},
    {"<VirtualHost <IfModule <Directory ServerRoot ServerName ProxyPass", "an Apache config"},
});

std::string_view translate(std::span<const Translation> table, std::string_view word) {
  for (const Translation& row : table) {
    for (std::string_view names = row.names; !names.empty();) {
      const std::string_view name = take_until(names, ' ');
      if (name.ends_with('*') ? word.starts_with(name.substr(0, name.size() - 1)) : word == name)
        return row.advice;
    }
  }
  return {};
}

// Returns the line's first word if it stands alone, as a directive's name does, or else an empty string.
std::string_view first_word(std::string_view line) {
  const size_t size = kDirectiveCharacters.span(line);
  return size == line.size() || is_blank(line[size]) || line[size] == '{' || line[size] == ';'
             ? line.substr(0, size)
             : "";
}

// People also type proxy_pass as proxy-pass or proxyPass.
std::string in_snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (c != to_lower(c) && !snake.empty() && snake.back() != '_') snake += '_';
    snake += c == '-' ? '_' : to_lower(c);
  }
  return snake;
}

std::string_view format_of(std::string_view line) {
  const std::string_view word = first_word(line);
  const std::string_view format = translate(kFormats, word);
  const bool looks_like_nginx = line.ends_with(';') || (word == "server" && line.find('{') != kNowhere);
  return format.empty() && !word.empty() && looks_like_nginx ? kFormats.front().advice : format;
}

}  // namespace

std::span<const Translation> directive_translations() { return kDirectives; }
std::span<const Translation> variable_translations() { return kVariables; }

std::string advice_on_directive(std::string_view text) {
  const std::string_view advice = translate(kDirectives, in_snake_case(first_word(trim(text))));
  return advice.empty() ? "" : concat("that is a directive of nginx or another proxy: ", advice);
}

std::string_view advice_on_variable(std::string_view name) { return translate(kVariables, name); }

std::string advice_on_value(std::string_view path, std::string_view text) {
  if (text.find(' ') != kNowhere && text.find_first_of(";{") != kNowhere) {
    if (std::string advice = advice_on_directive(text); !advice.empty()) return advice;
  }
  if (text.ends_with(';')) return "a line of YAML has no semicolon at its end";
  for (const ValueHint& hint : kValueHints) {
    if (path.ends_with(hint.setting) && text.find(hint.part) != kNowhere) return std::string(hint.advice);
  }
  return {};
}

// Only lines before the first YAML key are checked, so no value can be mistaken for another format.
bool refuse_other_format(Report& report, Position file) {
  Position at{.source = file.source, .column = 1};
  for (std::string_view rest = report.text_of(file); !rest.empty();) {
    ++at.line;
    std::string_view line = take_until(rest, '\n');
    line = trim(take_until(line, '#'));
    if (first_word(line) == "log_format") line = "log_format;";  // its text often has a colon
    if (line.ends_with(':') || line.find(": ") != kNowhere || line.find(":\t") != kNowhere ||
        line.find("\":") != kNowhere)
      return false;
    if (const std::string_view format = format_of(line); !format.empty()) {
      report.mistake(
          at, concat("this looks like ", format,
                     ", which proxyd cannot read: write YAML with `listeners` and `routes`. "
                     "docs/nginx.md translates nginx's directives, and conf/examples has whole sites"));
      return true;
    }
  }
  return false;
}

}  // namespace proxyd::config
