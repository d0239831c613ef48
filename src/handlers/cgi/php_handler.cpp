#include "handlers/cgi/php_handler.h"

#include <cerrno>

#include "handlers/files/file_response.h"
#include "handlers/files/media_types.h"
#include "request/explanation.h"
#include "request/responders.h"
#include "request/waiting_responder.h"

namespace proxyd::cgi {
namespace {

using request::HandlerChain;
using request::Request;

// With this many requests at PHP, a new one waits its turn there anyway. It can then spare a millisecond to
// share its lookup, and to be sent along with others.
constexpr size_t kManyScripts = 16;

// In a worker's handler_state.
struct RunningScripts {
  size_t count = 0;
};

// A guess that only decides which lookup goes first.
bool looks_static(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot != kNowhere && path[dot] == '.' && path.find(kScriptExtension) == kNowhere &&
         files::has_built_in_type(path.substr(dot + 1));
}

// It is the stream of a static file's responder, so that it can go on to a script if the file is missing.
class PhpResponder final : public request::WaitingResponder<request::Filter>, files::FileFinder::Observer {
 public:
  PhpResponder(HandlerChain next, Request& request, http::Stream& stream, const PhpSite& site,
               const files::FileHandler& static_files)
      : WaitingResponder(next, request, stream),
        site_(site),
        static_files_(static_files),
        running_(request.worker.handler_state.find_or_make<RunningScripts>()),
        finder_(request.worker.handler_state.find_or_make<files::WorkerFiles>(request.worker.spools), *this,
                request.client_key()),
        may_be_static_(request.routed_head->method == "GET" || request.routed_head->is_head()) {}

  void start() override {
    may_be_static_&& looks_static(request().rewritten_target.path) ? serve_file() : find_script();
  }

 private:
  void cancel() override {
    finder_.cancel();
    if (is_running_) --running_.count;
    Filter::cancel();
  }

  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    has_sent_head_ = true;
    outer().send_head(head);
  }

  void abort(const http::Fault& fault) override {
    if (fault.kind != http::FaultKind::not_found || has_sent_head_) return outer().abort(fault);
    set_inner(nullptr);
    has_looked_ ? run_fallback() : find_script();
  }

  void serve_file() {
    may_be_static_ = false;
    set_inner(static_files_.handle(request(), *this, HandlerChain({})));
    inner().start();
  }

  void find_script() {
    has_looked_ = true;
    finder_.start(site_.make_lookup(request().rewritten_target.path),
                  {.may_wait = running_.count >= kManyScripts});
  }

  void on_found(const std::shared_ptr<files::OpenFile>& file) override {
    const files::LookupResult& result = file->found();
    if (result.opened.error != 0) {
      missing_detail_ = files::describe(result.tried_paths);
      if (result.opened.error != ENOENT) return fail(files::fault_for(result));
    } else {
      script_ = &site_.make_script(request(), result);
      if (script_->is_named || script_->is_folder_index) return run_script();
    }
    may_be_static_ ? serve_file() : run_fallback();
  }

  void on_disk_failed(const http::Fault& fault) override { fail(fault); }

  void run_fallback() { script_ != nullptr ? run_script() : fail(kNoScript); }

  void run_script() {
    request().script = script_;
    const Obstacle obstacle = site_.find_obstacle(request());
    if (obstacle.is_hidden) return fail(kNoScript);
    if (obstacle.guard != nullptr)
      return request().reroute(routing::Guards::answer_of(*obstacle.guard, request()));
    if (site_.needs_redirect(request())) return redirect();
    is_running_ = true;
    ++running_.count;
    run_rest_of_chain();
  }

  void redirect() {
    http::ResponseHead& head = request::make_head(request(), 0);
    files::build_folder_redirect(request().target.forwarded, head);
    set_inner(request::respond(request(), outer(), head, {}));
    inner().start();
  }

  void fail(const http::Fault& fault) {
    request().outcome.fault_detail = std::move(missing_detail_);
    outer().abort(fault);
  }

  const PhpSite& site_;
  const files::FileHandler& static_files_;
  RunningScripts& running_;
  files::FileFinder finder_;
  const request::Script* script_ = nullptr;
  std::string missing_detail_;
  bool may_be_static_;
  bool has_looked_ = false;
  bool is_running_ = false;
  bool has_sent_head_ = false;
};

std::shared_ptr<const files::Site> static_site_of(const Php& php) {
  return std::make_shared<files::Site>(
      files::Files{
          .roots = {php.root}, .links_to = php.links_to, .index = {"index.html"}, .precompressed = true},
      files::Site::Use::beside_php);
}

}  // namespace

PhpHandler::PhpHandler(const routing::RouteEntry& route, const routing::Guards& guards,
                       const config::Config& config)
    : settings_(*route.settings.get<Settings>().php),
      site_(route, guards, config),
      static_files_(static_site_of(settings_), route, guards) {}

http::ResponderPtr PhpHandler::handle(Request& request, http::Stream& stream, HandlerChain next) const {
  return http::ResponderPtr(new PhpResponder(next, request, stream, site_, static_files_));
}

http::ResponderPtr PhpHandler::explain(Request& request, http::Stream& stream, HandlerChain next,
                                       request::Explanation& explanation) const {
  explanation.note("php.root", settings_.root);
  return handle(request, stream, next);
}

}  // namespace proxyd::cgi
