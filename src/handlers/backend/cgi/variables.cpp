#include "handlers/backend/cgi/variables.h"

#include "handlers/backend/pool.h"
#include "protocol/http/target.h"

namespace proxyd::backend {
namespace {

// The forwarding fields are proxyd's own, and say nearly all that a route would.
cgi::Facts facts_in(const http::RequestHead& head, Arena& arena) {
  const std::string_view forwarded_scheme = head.fields.value_of(http::FieldId::x_forwarded_proto);
  const std::string_view scheme = forwarded_scheme.empty() ? "http" : forwarded_scheme;
  const std::string_view client = head.fields.value_of(http::FieldId::x_real_ip);
  return {.request_uri = head.target,
          .path_info = http::normalize_target(head.target, arena).value_or(http::Target()).path,
          .remote_addr = client.empty() ? "127.0.0.1" : client,
          .scheme = scheme,
          .server_port = cgi::port_of(head.authority, scheme),
          .version = head.version};
}

}  // namespace

// A PHP framework that is not given its script's name guesses one from the client's path.
void use_script(std::string_view file, cgi::Facts& facts, Arena& arena) {
  facts.script_filename = file;
  if (facts.path_info != "/" && file.ends_with(facts.path_info)) {
    facts.script_name = arena.join({facts.script_name, std::exchange(facts.path_info, {})});
  } else if (file.ends_with(".php")) {
    facts.script_name = arena.join({facts.script_name, "/", file.substr(file.rfind('/') + 1)});
  }
}

void use_fallback_script(const config::DefaultScript& script, cgi::Facts& facts, Arena& arena) {
  if (script.file.empty()) return;
  const std::string_view file = arena.copy(script.file);
  if (script.root.empty()) return use_script(file, facts, arena);
  facts.script_filename = file;
  facts.document_root = file.substr(0, script.root.size());
  facts.script_name = file.substr(script.root.size());
  facts.path_info = {};
}

void set_own_variables(const config::Backend& backend, OwnRequest kind, http::RequestHead& head) {
  if (!backend.takes_variables()) return;
  Arena& arena = head.fields.arena();
  cgi::Facts facts = facts_in(head, arena);
  if (backend.protocol == config::Protocol::fastcgi) {
    const config::DefaultScript& script = backend.default_script;
    const std::string_view path = facts.path_info;
    const bool names_script = path.ends_with(".php") && (!script.root.empty() || script.file.empty());
    use_fallback_script(names_script ? config::DefaultScript{script.root, concat(script.root, path)} : script,
                        facts, arena);
    // FPM compares `ping.path` with SCRIPT_NAME, and first wants some file's name.
    if (kind == OwnRequest::health_check && (script.file.empty() || script.file.ends_with(".php"))) {
      if (facts.script_filename.empty()) facts.script_filename = path;
      facts.script_name = path;
      facts.path_info = {};
    }
  }
  head.cgi_variables = &cgi::make_variables(facts, arena);
}

// A request has no variables if its backend spoke HTTP when it was accepted, as a stored job's may have.
void collect_variables(const CallParams& params, const Server& server, cgi::Upgrade upgrade,
                       http::Fields& all) {
  const http::Fields* given = params.request.cgi_variables;
  if (given == nullptr) {
    cgi::Facts facts = facts_in(params.request, all.arena());
    use_fallback_script(params.settings.default_script, facts, all.arena());
    given = &cgi::make_variables(facts, all.arena());
  }
  cgi::collect_variables(params.request, *given, server.authority, upgrade, all);
}

}  // namespace proxyd::backend
