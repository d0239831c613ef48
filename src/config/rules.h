#pragma once

#include "config/types.h"

// What one value alone cannot decide: the checks and references that the schema's rows name.
namespace proxyd::config {

void check_body_limit(Binder& binder, const Node& node, const ByteSize& limit);
void check_user(Binder& binder, const Node& node, const std::string& name);
void check_pool(Binder& binder, const Node& node, const ThreadPool& pool);
void check_listeners(Binder& binder, const Node& node, const std::vector<Listener>& listeners);
void check_servers(Binder& binder, const Node& node, const std::vector<Server>& servers);
// Also makes their names known to backend_reference().
void check_backends(Binder& binder, const Node& node, const std::vector<Backend>& backends);

// An index into Config::backends, from a name or an address. Each new address adds a `backend` with defaults.
Type<size_t> backend_reference(const Type<Backend>& backend);

}  // namespace proxyd::config
