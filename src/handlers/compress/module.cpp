#include "handlers/compress/module.h"

#include "config/route_types.h"
#include "handlers/compress/compress_filter.h"
#include "request/routing/route_builder.h"

namespace proxyd::compress {
namespace {

std::vector<config::Key> option_keys() {
  const config::Type<Compress> type = config::section<Compress>(
      {
          {"types", &Compress::types, list_of(media_type(config::MediaParameters::drop)),
           config::Default::unset("text, JSON, JavaScript, XML, SVG and the like"),
           "The media types to compress, such as `text/html` or `text/*`."},
      },
      "types");
  return {route_key("compress", &Settings::compress, switchable(type), "false",
                    "Compress responses with zstd, Brotli or gzip, if the client accepts one of them.")};
}

void install(routing::RouteBuilder& route) {
  if (const std::optional<Compress>& compress = route.settings<Settings>().compress)
    route.add<request::FilterHandler<CompressFilter, Compress>>(routing::Phase::compression,
                                                                std::cref(*compress));
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .install = install};

}  // namespace proxyd::compress
