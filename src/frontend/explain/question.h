#pragma once

#include "request/client_info.h"
#include "services/control/explain_command.h"

namespace proxyd::frontend {

// Makes the head and the connection of the request that `command` describes. The head goes through the HTTP/1
// parser, as a client's would.
Result<> pose_question(const control::ExplainCommand& command, const config::Config& config,
                       http::RequestHead& head, request::ClientInfo& connection);

}  // namespace proxyd::frontend
