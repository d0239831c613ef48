#include "handlers/bandwidth/module.h"

#include "config/quantity.h"
#include "config/route_types.h"
#include "request/explanation.h"
#include "request/routing/route_builder.h"

namespace proxyd::bandwidth {
namespace {

using namespace config;
using request::Bandwidth;
using request::HandlerChain;
using request::Request;

struct Settings {
  std::optional<Bandwidth> limit;
};

class BandwidthHandler final : public request::Handler {
 public:
  explicit BandwidthHandler(const Bandwidth& limit) : limit_(limit) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    request.bandwidth = &limit_;
    return next(request, stream);
  }

  http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain next,
                             request::Explanation& explanation) const override {
    explanation.note("bandwidth",
                     concat(format_size(limit_.rate), " a second",
                            limit_.after.bytes > 0 ? concat(", after ", format_size(limit_.after)) : ""));
    return handle(request, stream, next);
  }

 private:
  const Bandwidth& limit_;
};

std::vector<Key> option_keys() {
  const Type<Bandwidth> type = section<Bandwidth>(
      {
          {"rate", &Bandwidth::rate, byte_rate(), Default::required(), "The most bytes to send in a second."},
          {"after", &Bandwidth::after, size({}), "0", "How much of each response goes at full speed first."},
      },
      "rate");
  return {route_key(
      "bandwidth", &Settings::limit, off_or(type), "off",
      "Limits the speed of each response. The backend still sends at its own speed, into the spool.")};
}

void install(routing::RouteBuilder& route) {
  if (const auto& limit = route.settings<Settings>().limit; limit && limit->rate.bytes > 0)
    route.add<BandwidthHandler>(routing::Phase::bandwidth, std::cref(*limit));
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .install = install};

}  // namespace proxyd::bandwidth
