#include "core/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace proxyd {

void fail_check(const char* condition, const char* file, int line) {
  (void)std::fprintf(stderr, "proxyd: internal error at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace proxyd
