#pragma once

#include <vector>

#include "config/jobs.h"
#include "core/os/ip_address.h"
#include "handlers/headers/header_rules.h"
#include "handlers/jobs/rpc/rpc_call.h"

// What a worker answers for jobs. What these are given lasts until the responder is cancelled.
namespace proxyd::jobs {

// An IPv4 address, or an IPv6 address's /64. Stores hold these, so they are the same on every machine.
ClientKey client_key_of(const os::IpAddress& address);

struct Submission {
  const config::JobQueue& queue;
  const http::RequestHead& as_received;  // for its idempotency key
  const http::RequestHead& to_deliver;   // whose whole body the stream can give, and rewind
  std::string_view sent_target;          // before any rewrite
  config::Priority priority;
  const http::Fields& sent_fields;    // before proxyd dropped or added any
  std::string_view certificate;       // the fingerprint of the client's; empty if it has none
  const headers::HeaderRules& rules;  // that made `to_deliver`
  ClientKey client;
  bool has_share;  // the client is not exempt from `clients.per_ip`
};

// Has the request stored, and answers with its ticket.
http::ResponderPtr make_submit_responder(RpcClient& rpc, http::Stream& stream, const Submission& submission);

struct TicketRequest {
  ClientKey client = 0;
  std::string_view method;
  std::string_view path;                        // what follows `status_path`
  std::vector<const config::JobQueue*> queues;  // where the job may be; at least one
  // Of each route that may have taken the job. A result shows no field that any of them removes.
  std::vector<const headers::HeaderRules*> response_rules;
};

// Gives a job's status or answer, or cancels it.
http::ResponderPtr make_ticket_responder(RpcClient& rpc, http::Stream& stream, TicketRequest request);

// It has `Prefer: respond-async`.
bool prefers_async(const http::RequestHead& request);

}  // namespace proxyd::jobs
