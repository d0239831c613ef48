#include "handlers/backend/split_handler.h"

#include "core/base/text.h"
#include "core/os/random.h"
#include "handlers/backend/backend_handler.h"
#include "handlers/backend/key_hash.h"
#include "request/explanation.h"
#include "request/key_text.h"

namespace proxyd::backend {

http::ResponderPtr SplitHandler::handle(request::Request& request, http::Stream& stream,
                                        request::HandlerChain next) const {
  const uint64_t hash = hash_of_key(settings_.split_by, request);
  const Share& share = share_for(settings_.shares, hash != 0 ? hash : os::random_number());
  return BackendHandler(share.backend, settings_).handle(request, stream, next);
}

http::ResponderPtr SplitHandler::explain(request::Request& request, http::Stream& stream,
                                         request::HandlerChain next,
                                         request::Explanation& explanation) const {
  const uint64_t hash = hash_of_key(settings_.split_by, request);
  std::string text;
  for (const Share& share : settings_.shares)
    text +=
        concat(text.empty() ? "" : ", ", request.config().backends[share.backend].name, ' ', share.weight);
  text += hash != 0 ? concat("; chosen by ", request::key_text(*settings_.split_by))
                    : "; chosen at random, and the largest is shown";
  explanation.note("shares", std::move(text));
  const Share& share = hash != 0 ? share_for(settings_.shares, hash) : largest_share(settings_.shares);
  return BackendHandler(share.backend, settings_).explain(request, stream, next, explanation);
}

}  // namespace proxyd::backend
