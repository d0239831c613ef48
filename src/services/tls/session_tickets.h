#pragma once

#include "core/ipc/ticket_keys.h"

struct ssl_st;
struct ssl_ctx_st;

namespace proxyd::tls {

// Makes sessions resumable only through tickets, so that workers need no session cache.
void enable_session_tickets(ssl_ctx_st& context);
// Call for every connection of such a context. It uses the connection's app data.
void set_ticket_keys(ssl_st& ssl, const ipc::TicketKeys& keys);

}  // namespace proxyd::tls
