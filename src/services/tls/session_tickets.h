#pragma once

#include "core/ipc/ticket_keys.h"

struct ssl_st;
struct ssl_ctx_st;

namespace proxyd::tls {

// Makes sessions resumable by tickets alone, so that no worker keeps any.
void resume_by_tickets(ssl_ctx_st& context);
// Each connection of such a context needs this. It takes the connection's app data.
void seal_tickets_with(ssl_st& ssl, const ipc::TicketKeys& keys);

}  // namespace proxyd::tls
