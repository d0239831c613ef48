#pragma once

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "config/load.h"
#include "core/base/text.h"
#include "fake_request.h"
#include "handlers/backend/module.h"
#include "handlers/modules.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_table.h"

namespace proxyd::test {

// `text` is a config without its listeners.
inline config::Loaded load_site(std::string_view text) {
  Result<config::Loaded> loaded =
      config::load_text(handlers::schema(), concat("listeners: 80\n", text), "/site.yaml");
  if (!loaded) throw std::runtime_error(loaded.error().message);
  return std::move(*loaded);
}

// Stands in for the `backend` action. It answers 200 with the request's body, and leaves the head that the
// backend would have got in Request::upstream_head.
class FakeBackendHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain /*next*/) const override {
    const http::BodyRead read = stream.read_body(kKiB);
    http::ResponseHead& head = request::make_head(request, 200);
    head.fields.add("X-Powered-By", "app");
    return respond(request, stream, head, read.bytes.view());
  }
};

// Runs requests through the routes of a config, with the daemon's own modules and no sockets.
class FakeSite {
 public:
  explicit FakeSite(std::string_view text) : worker_(load_site(text).config) {
    worker_.config_context.routes = &table_;
  }

  // The request lasts as long as the site. The test may change it before send().
  FakeRequest& prepare(std::string_view method, std::string_view target,
                       std::string_view host = "example.com") {
    return requests_.emplace_back(worker_, method, target, host);
  }
  FakeRequest& send(FakeRequest& sent) const {
    sent.run(table_.find(sent.begun()));
    return sent;
  }
  FakeRequest& get(std::string_view target) { return send(prepare("GET", target)); }

  const routing::RouteTable& table() const { return table_; }

 private:
  static void install_fake_backend(routing::RouteBuilder& route) {
    if (route.settings<backend::Settings>().backend) route.add<FakeBackendHandler>(routing::Phase::action);
  }

  std::vector<const routing::Module*> modules_with_fake_backend() {
    std::vector<const routing::Module*> all(handlers::modules().begin(), handlers::modules().end());
    fake_backend_.install = install_fake_backend;
    std::ranges::replace(all, &backend::kModule, &fake_backend_);
    return all;
  }

  FakeWorker worker_;
  routing::Module fake_backend_ = backend::kModule;
  std::vector<const routing::Module*> modules_ = modules_with_fake_backend();
  routing::RouteTable table_{worker_.config, modules_};
  std::deque<FakeRequest> requests_;
};

}  // namespace proxyd::test
