#pragma once

#include "handlers/cache/request_facts.h"
#include "handlers/cache/request_key.h"
#include "handlers/compress/negotiation.h"
#include "request/handler.h"

namespace proxyd::cache {

// What every attempt to answer one request from the cache starts from. The references last as long as the
// request has its config.
struct CachedRequest {
  const Options& options;
  const compress::Compress* compress;  // the route's, or null
  request::HandlerChain action;
  RequestFacts facts;
  RequestKey key;
};

}  // namespace proxyd::cache
