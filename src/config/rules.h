#pragma once

#include "config/types.h"

// The checks and references that involve more than one value. The schema's rows name them.
namespace proxyd::config {

void check_body_limit(Binder& binder, const Node& node, const ByteSize& limit);
void check_user(Binder& binder, const Node& node, const std::string& name);
void check_pool(Binder& binder, const Node& node, const ThreadPool& pool);
void check_listeners(Binder& binder, const Node& node, const std::vector<Listener>& listeners);
void check_servers(Binder& binder, const Node& node, const std::vector<Server>& servers);
void check_retry_on(Binder& binder, const Node& node, const Backend& backend);
// Also registers the backends' names for backend_reference().
void check_protocol(Binder& binder, const Node& node, const Backend& backend);
void check_backends(Binder& binder, const Node& node, const std::vector<Backend>& backends);

// Reads a name or an address as an index into Config::backends. Each new address adds a `backend` with
// defaults.
Type<size_t> backend_reference(const Type<Backend>& backend, Protocol of_address = Protocol::http1);

}  // namespace proxyd::config
