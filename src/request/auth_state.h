#pragma once

#include "protocol/http/message.h"

namespace proxyd::request {

// What `auth` has established about a request. All that it points to is in the request's arena.
class AuthState {
 public:
  // Identifies one route's `auth`, or the one that routes inherit from `route_defaults`.
  using Check = const void*;

  // A null check is passed by everyone.
  bool has_passed(Check check) const {
    for (const Passed* passed = latest_; passed != nullptr; passed = passed->earlier) {
      if (passed->check == check) return true;
    }
    return check == nullptr;
  }
  void note_passed(Check check, Arena& arena) { latest_ = &arena.make<Passed>(Passed{check, latest_}); }
  // A service that decides by the URL must be asked again for another URL.
  void forget_passed() { latest_ = nullptr; }

  std::string_view user;                       // whose password has been checked
  const http::ResponseHead* answer = nullptr;  // of the latest forward auth that admitted the request
  // The fields of `copy_headers`. They replace the client's under any spelling, and an empty one only
  // removes.
  http::Fields* identity = nullptr;

 private:
  struct Passed {
    Check check;
    const Passed* earlier;
  };

  const Passed* latest_ = nullptr;
};

}  // namespace proxyd::request
