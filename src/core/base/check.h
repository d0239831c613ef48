#pragma once

namespace proxyd {

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace proxyd

// States an invariant of our own code, in every build. Never for what a peer or an operator controls.
#define PROXYD_CHECK(condition)                               \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() \
                                                     : ::proxyd::fail_check(#condition, __FILE__, __LINE__))
