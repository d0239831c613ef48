#pragma once

#include <memory>
#include <string>

#include "frontend/explain/secret_mask.h"
#include "request/routing/route_table.h"
#include "services/control/json.h"

namespace proxyd::frontend {

// Collects what happens to an explained request, as the JSON that `proxyctl explain` prints.
class ExplainReport {
 public:
  // `routes` outlives the report.
  explicit ExplainReport(const routing::RouteTable& routes);
  ~ExplainReport();

  // Starts a step, unless the request's route is only another part of the last step's.
  void add_route(const request::Request& request);
  void add_limit(std::string_view key, std::string_view text);
  void set_fault(const request::Request& request, const http::Fault& fault);

  // Each of these gives the whole report.
  Json finish_with_request(const request::Request& request, std::string_view action,
                           std::string_view destination);
  Json finish_with_response(const request::Request& request, const http::ResponseHead* head);

 private:
  struct State;

  Json describe_route(const routing::RouteEntry& entry) const;
  void add_skipped_routes(const request::Request& request, const routing::RouteEntry* chosen,
                          Json& step) const;
  Json finish(const request::Request& request, std::string_view action);
  void add_field(Json& fields, const request::Request& request, std::string_view name,
                 std::string_view value) const;

  const routing::RouteTable& routes_;
  SecretMask mask_;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::frontend
