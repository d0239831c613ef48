#pragma once

#include <vector>

#include "config/jobs.h"
#include "core/os/ip_address.h"
#include "handlers/headers/header_rules.h"
#include "handlers/jobs/rpc/rpc_call.h"

// The responders for job submissions and tickets. The references and views passed to them must stay valid
// until the responder is cancelled.
namespace proxyd::jobs {

// Returns an IPv4 address, or the /64 prefix of an IPv6 address. Job stores hold these keys, so they must be
// the same on every machine.
ClientKey client_key_of(const os::IpAddress& address);

struct Submission {
  const config::JobQueue& queue;
  const http::RequestHead& as_received;  // the source of the idempotency key
  const http::RequestHead& to_deliver;   // the stream has its whole body, and can rewind it
  std::string_view sent_target;          // the target before any rewrite
  config::Priority priority;
  const http::Fields& sent_fields;    // the fields as the client sent them
  std::string_view certificate;       // the client certificate's fingerprint, or empty
  const headers::HeaderRules& rules;  // the rules that were applied to `to_deliver`
  ClientKey client;
  bool has_share;  // the client is not exempt from `clients.per_ip`
};

// The responder asks the job runner to store the request, and responds with the job's ticket.
http::ResponderPtr make_submit_responder(RpcClient& rpc, http::Stream& stream, const Submission& submission);

struct TicketRequest {
  ClientKey client = 0;
  std::string_view method;
  std::string_view path;                        // what follows `status_path`
  std::vector<const config::JobQueue*> queues;  // the queues to search; never empty
  // The response header rules of each route that may have accepted the job. A field that any of them removes
  // is removed from the result.
  std::vector<const headers::HeaderRules*> response_rules;
};

// The responder sends a job's status or result, or cancels the job.
http::ResponderPtr make_ticket_responder(RpcClient& rpc, http::Stream& stream, TicketRequest request);

// Whether the request has `Prefer: respond-async`.
bool prefers_async(const http::RequestHead& request);

}  // namespace proxyd::jobs
