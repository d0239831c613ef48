#include "handlers/modules.h"

#include <array>

#include "handlers/access_control/module.h"
#include "handlers/access_log/module.h"
#include "handlers/auth/module.h"
#include "handlers/backend/module.h"
#include "handlers/bandwidth/module.h"
#include "handlers/buffering/module.h"
#include "handlers/cache/module.h"
#include "handlers/cgi/module.h"
#include "handlers/compress/module.h"
#include "handlers/cors/module.h"
#include "handlers/files/module.h"
#include "handlers/forwarding/module.h"
#include "handlers/grpc/module.h"
#include "handlers/headers/module.h"
#include "handlers/https/module.h"
#include "handlers/jobs/module.h"
#include "handlers/local/module.h"
#include "handlers/metrics/module.h"
#include "handlers/rate_limit/module.h"
#include "handlers/reroute/module.h"
#include "handlers/rewrite/module.h"
#include "request/routing/schema.h"

namespace proxyd::handlers {
namespace {

// The reference page and the hints list keys in this order. A handler's place in its chain is its Phase.
// clang-format off
constexpr std::array kModules{
    &rewrite::kModule,
    &backend::kModule,
    &files::kModule,
    &cgi::kModule,
    &jobs::kModule,
    &local::kRespondModule,
    &local::kRedirectModule,
    &reroute::kModule,
    &local::kCloseModule,
    &metrics::kModule,
    &local::kReadyModule,
    &forwarding::kModule,
    &grpc::kModule,
    &headers::kModule,
    &rewrite::kResponseModule,
    &cors::kModule,
    &access_log::kModule,
    &buffering::kModule,
    &rate_limit::kModule,
    &bandwidth::kModule,
    &access_control::kModule,
    &auth::kModule,
    &compress::kModule,
    &cache::kModule,
    &local::kErrorPagesModule,
    &reroute::kOnStatusModule,
    &https::kModule,
};
// clang-format on

}  // namespace

routing::Modules modules() { return kModules; }

const config::Schema& schema() {
  static const config::Schema kSchema(routing::make_route_schema(kModules));
  return kSchema;
}

}  // namespace proxyd::handlers
