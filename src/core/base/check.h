#pragma once

namespace proxyd {

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace proxyd

// Asserts an invariant of proxyd's own code, in every build. Never use it on input from a peer or an
// operator.
#define PROXYD_CHECK(condition)                               \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() \
                                                     : ::proxyd::fail_check(#condition, __FILE__, __LINE__))
