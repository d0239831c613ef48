#include "handlers/cgi/variables_handler.h"

#include "config/secrets.h"
#include "handlers/backend/cgi/variables.h"
#include "handlers/cgi/script_urls.h"
#include "request/explanation.h"
#include "request/request_body.h"
#include "request/responders.h"

namespace proxyd::cgi {
namespace {

using request::HandlerChain;
using request::Request;

constexpr http::Fault kScriptEscapes{http::FaultKind::bad_request,
                                     "the request would put a .. segment in the script's path",
                                     "routes[].script"};

std::string_view port_text(uint16_t port, Arena& arena) {
  return port != 0 ? arena.copy(Digits(port).view()) : "";
}

// Unlike $remote_user, this is never a name that the client merely claims.
std::string_view verified_user(const Request& request) {
  if (!request.auth.user.empty() || request.auth.identity == nullptr) return request.auth.user;
  return request.auth.identity->joined("Remote-User");
}

Facts facts_of_connection(const Request& request) {
  Arena& arena = request.arena();
  const request::Client& client = request.client;
  const request::ClientInfo& connection = request.connection;
  const os::IpAddress server = request.server_address();
  os::IpAddress::Text text;
  // The port behind a balancer is not the one that the client knows.
  const bool knows_port = connection.server_port != 0 && !client.peer_is_trusted;
  return {.remote_addr = client.address_text,
          .remote_port = port_text(client.address == connection.peer ? connection.peer_port : 0, arena),
          .remote_user = verified_user(request),
          .scheme = client.scheme,
          .server_addr = server.is_unix() ? "" : arena.copy(server.format(text)),
          .server_port = knows_port ? port_text(connection.server_port, arena)
                                    : port_of(client.authority, client.scheme),
          .version = request.head.version};
}

bool leaves_its_folder(std::string_view path) {
  if (path.find('\0') != kNowhere) return true;
  while (!path.empty()) {
    if (take_until(path, '/') == "..") return true;
  }
  return false;
}

}  // namespace

http::ResponderPtr WholeBodyHandler::handle(Request& request, http::Stream& stream, HandlerChain next) const {
  const http::Framing& framing = request.routed_head->framing;
  if (request.body != nullptr && framing.has_body && !framing.content_length)
    request.body->require_buffering();
  return next(request, stream);
}

VariablesHandler::VariablesHandler(const routing::RouteEntry& route, const config::Config& config)
    : route_(route), settings_(route.settings.get<Settings>()) {
  if (route.match.action == "job")
    job_script_ = &config.backends[route.traits.backends.front()].default_script;
}

http::ResponderPtr VariablesHandler::handle(Request& request, http::Stream& stream, HandlerChain next) const {
  return set_variables(request) ? next(request, stream) : refuse(request, stream, kScriptEscapes);
}

http::ResponderPtr VariablesHandler::explain(Request& request, http::Stream& stream, HandlerChain next,
                                             request::Explanation& explanation) const {
  if (!set_variables(request)) return refuse(request, stream, kScriptEscapes);
  for (const std::string_view name : {"SCRIPT_FILENAME", "SCRIPT_NAME", "PATH_INFO", "REQUEST_URI"}) {
    const std::string_view value = variable_in(*request.upstream_head->cgi_variables, name);
    if (!value.empty()) explanation.note(name, std::string(value));
  }
  for (const auto& [name, text] : settings_.params) {
    const std::string_view value = variable_in(*request.upstream_head->cgi_variables, name);
    explanation.note(name, std::string(config::is_credential(name, value) ? "(hidden)" : value));
  }
  return next(request, stream);
}

bool VariablesHandler::set_variables(Request& request) const {
  Facts facts = facts_of_connection(request);
  facts.request_uri = request_uri_of(request, route_).forwarded;
  if (!locate_script(request, facts)) return false;
  http::Fields& variables = make_variables(facts, request.arena());
  for (const auto& [name, value] : settings_.params)
    set_variable(variables, name, value.expand(request, request::Template::Use::raw));
  request.upstream_head->cgi_variables = &variables;
  return true;
}

// Returns false if the request would lead `script` out of its folder.
bool VariablesHandler::locate_script(const Request& request, Facts& facts) const {
  Arena& arena = request.arena();
  const std::string_view prefix = stripped_prefix(route_);
  const auto url_of = [&](std::string_view path) {
    return prefix.empty() ? path : arena.join({prefix, path});
  };
  if (const request::Script* script = request.script) {
    facts.script_name = url_of(script->path);
    facts.path_info = script->path_info;
    facts.script_filename = arena.join({script->root, script->path});
    facts.document_root = script->root.empty() ? "/" : script->root;
    return true;
  }
  facts.script_name = prefix;
  facts.path_info = request.rewritten_target.path;
  if (!settings_.script) {
    if (job_script_ != nullptr) backend::use_fallback_script(*job_script_, facts, arena);
    return true;
  }
  backend::use_script(settings_.script->expand(request, request::Template::Use::raw), facts, arena);
  return settings_.script->is_fixed() || !leaves_its_folder(facts.script_filename);
}

}  // namespace proxyd::cgi
