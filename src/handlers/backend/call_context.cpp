#include "handlers/backend/call_context.h"

#include "handlers/backend/detached_stream.h"

namespace proxyd::backend {

void CallContext::drop_detached_calls() {
  while (!detached_calls.empty()) detached_calls.front()->end_call();
}

}  // namespace proxyd::backend
