#include "handlers/files/file_handlers.h"

#include "handlers/files/file_responder.h"
#include "request/subrequest.h"

namespace proxyd::files {
namespace {

class TryFilesFilter final : public request::SubrequestFilter {
 public:
  TryFilesFilter(request::Request& request, http::Stream& stream, const request::Route& file_route,
                 const request::Route& backend_route)
      : SubrequestFilter(request, stream, *request.routed_head, file_route), backend_route_(backend_route) {}

  // An offer to upgrade, such as a WebSocket, goes to the backend even if a file matches.
  void start() override {
    request().routed_head->upgrade_offer().empty() ? SubrequestFilter::start()
                                                   : request().reroute(backend_route_);
  }

 private:
  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    has_sent_head_ = true;
    outer().send_head(head);
  }

  void abort(const http::Fault& fault) override {
    const bool is_declined =
        fault.kind == http::FaultKind::not_found || fault.kind == http::FaultKind::method_not_allowed;
    if (is_declined && !has_sent_head_) return request().reroute(backend_route_);
    request().outcome.fault_detail = std::move(subrequest().outcome.fault_detail);
    outer().abort(fault);
  }

  const request::Route& backend_route_;
  bool has_sent_head_ = false;
};

}  // namespace

http::ResponderPtr FileHandler::handle(request::Request& request, http::Stream& stream,
                                       request::HandlerChain /*next*/) const {
  return make_file_responder(
      request.worker.handler_state.find_or_make<WorkerFiles>(request.worker.spools), stream,
      {.site = site_,
       .head = *request.routed_head,
       .path = request.rewritten_target.path,
       .client_target = route_.path.is_exact() ? "" : request.target.forwarded,
       .fault_detail = request.outcome.fault_detail,
       .refused_indexes = guards_.refused_indexes(request, route_, site_->settings.index),
       .client = request.client_key()});
}

TryFilesHandler::TryFilesHandler(const routing::RouteEntry& route, const routing::Guards& guards,
                                 const request::Route& backend_route)
    : backend_route_(backend_route) {
  file_route_.handlers.push_back(std::make_unique<FileHandler>(route, guards, /*has_backend=*/true));
}

http::ResponderPtr TryFilesHandler::handle(request::Request& request, http::Stream& stream,
                                           request::HandlerChain /*next*/) const {
  return http::ResponderPtr(new TryFilesFilter(request, stream, file_route_, backend_route_));
}

}  // namespace proxyd::files
