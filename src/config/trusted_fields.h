#pragma once

#include "config/types.h"

namespace proxyd::config {

// The name of a request header that proxyd drops unless it comes from a trusted proxy.
Type<std::string> trusted_field();
// The name of a request header that can give the client's address.
Type<std::string> real_ip_header();
void check_real_ip_header(Binder& binder, const Node& node, const Clients& clients);

}  // namespace proxyd::config
