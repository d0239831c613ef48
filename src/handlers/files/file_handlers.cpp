#include "handlers/files/file_handlers.h"

#include "handlers/files/file_responder.h"
#include "request/explanation.h"
#include "request/subrequest.h"
#include "request/targets.h"

namespace proxyd::files {
namespace {

class TryFilesFilter final : public request::SubrequestFilter {
 public:
  TryFilesFilter(request::Request& request, http::Stream& stream, const request::Route& file_route,
                 const request::Route* backend_route, const Files& settings)
      : SubrequestFilter(request, stream, *request.routed_head, file_route),
        backend_route_(backend_route),
        settings_(settings) {}

  // An offer to upgrade, such as a WebSocket, goes to the backend even if a file matches.
  void start() override {
    request().routed_head->upgrade_offer().empty() ? SubrequestFilter::start() : decline();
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
    if (is_declined && !has_sent_head_) return decline();
    request().outcome.fault_detail = std::move(subrequest().outcome.fault_detail);
    outer().abort(fault);
  }

  void decline() {
    if (backend_route_ != nullptr) return request().reroute(*backend_route_);
    const std::optional<http::Target> target = replace_target(request(), *settings_.reroute);
    target ? request().reroute(*target, reach_of(request(), *settings_.reroute, *target))
           : outer().abort(request::kAmbiguousPath);
  }

  const request::Route* backend_route_;
  const Files& settings_;
  bool has_sent_head_ = false;
};

// Routes match paths that start with a slash and never have two together.
std::string_view merge_slashes(std::string_view path, Arena& arena) {
  std::string merged = "/";
  for (const char c : path) {
    if (c != '/' || !merged.ends_with('/')) merged += c;
  }
  return arena.copy(merged);
}

void note_roots(const Files& settings, request::Explanation& explanation) {
  std::string roots;
  for (const std::string& root : settings.roots) roots += concat(roots.empty() ? "" : ", ", root);
  explanation.note("files.root", std::move(roots));
}

}  // namespace

http::ResponderPtr FileHandler::handle(request::Request& request, http::Stream& stream,
                                       request::HandlerChain /*next*/) const {
  FileRequest wanted{.site = site_,
                     .head = *request.routed_head,
                     .path = request.rewritten_target.path,
                     .client_path = request.target.path,
                     .client_target = route_.path.is_exact() ? "" : request.target.forwarded,
                     .fault_detail = request.outcome.fault_detail,
                     .refused_indexes = guards_.refused_indexes(request, route_, site_->settings.index),
                     .client = request.client_key()};
  if (!site_->settings.tries.empty()) add_tries(request, wanted);
  return make_file_responder(request.worker.handler_state.find_or_make<WorkerFiles>(request.worker.spools),
                             stream, wanted);
}

// A try must not serve a file whose own URL an earlier route would refuse, as /secret could with
// /secret.html.
void FileHandler::add_tries(request::Request& request, FileRequest& wanted) const {
  Arena& arena = request.arena();
  const std::string_view prefix = route_.traits.strips_prefix ? route_.path.literal() : "";
  const auto url_of = [&](std::string_view path) {
    return arena.join({prefix, path.substr(prefix.ends_with('/') ? 1 : 0)});
  };
  const auto is_refused = [&](std::string_view path) {
    return guards_.is_refused(request, route_, url_of(path));
  };
  for (const request::Template& text : site_->settings.tries) {
    const http::Target routed = std::exchange(request.target, request.rewritten_target);
    const std::string_view path = merge_slashes(text.expand(request, request::Template::Use::raw), arena);
    request.target = routed;
    if (path != wanted.path &&
        (is_refused(path) || (!text.is_fixed() && guards_.is_hidden(request, route_, url_of(path)))))
      continue;
    wanted.tries.push_back(path);
    for (const std::string& index : site_->settings.index) {
      if (is_refused(arena.join({path, path.ends_with('/') ? "" : "/", index})))
        wanted.refused_indexes.push_back(index);
    }
  }
}

http::ResponderPtr FileHandler::explain(request::Request& request, http::Stream& stream,
                                        request::HandlerChain next, request::Explanation& explanation) const {
  note_roots(site_->settings, explanation);
  return handle(request, stream, next);
}

http::ResponderPtr TryFilesHandler::explain(request::Request& request, http::Stream& stream,
                                            request::HandlerChain next,
                                            request::Explanation& explanation) const {
  note_roots(settings_, explanation);
  return handle(request, stream, next);
}

TryFilesHandler::TryFilesHandler(const routing::RouteEntry& route, const routing::Guards& guards,
                                 const request::Route* backend_route)
    : backend_route_(backend_route), settings_(*route.settings.get<Settings>().files) {
  file_route_.handlers.push_back(std::make_unique<FileHandler>(route, guards, Site::Use::before_backend));
}

http::ResponderPtr TryFilesHandler::handle(request::Request& request, http::Stream& stream,
                                           request::HandlerChain /*next*/) const {
  return http::ResponderPtr(new TryFilesFilter(request, stream, file_route_, backend_route_, settings_));
}

}  // namespace proxyd::files
