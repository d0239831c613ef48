#pragma once

#include "handlers/backend/call_params.h"
#include "protocol/cgi/variables.h"

namespace proxyd::backend {

// A body of unknown length is buffered for these protocols, so this follows only a reload that changes one.
inline constexpr http::Fault kLengthUnknown{
    http::FaultKind::internal, "the backend's protocol changed while the body was being streamed",
    "backends.NAME.protocol"};

// Has the request run this file. The facts' `script_name` must be where the route is mounted, and their
// `path_info` the path under that.
void use_script(std::string_view file, cgi::Facts& facts, Arena& arena);
// The same for the backend's fallback script, if it has one.
void use_fallback_script(const config::DefaultScript& script, cgi::Facts& facts, Arena& arena);

enum class OwnRequest : bool { question, health_check };
// Sets the variables of a request that proxyd makes itself, if the backend's protocol has any. Its path must
// come from the config, since it may name a script.
void set_own_variables(const config::Backend& backend, OwnRequest kind, http::RequestHead& head);

// Fills `all` with every variable that the server is to get.
void collect_variables(const CallParams& params, const Server& server, cgi::Upgrade upgrade,
                       http::Fields& all);

}  // namespace proxyd::backend
