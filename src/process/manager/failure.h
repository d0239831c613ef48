#pragma once

#include <cerrno>
#include <optional>

#include "services/certificates/entry.h"

namespace proxyd::manager {

using certificates::Problem;
using certificates::Time;

// How an attempt failed, in the terms that decide what happens next.
struct Failure {
  enum class Kind : uint8_t {
    transient,   // the same request may well succeed later
    refused,     // the authority will not do this as things stand
    validation,  // the name was not proved, though another kind of challenge may work
    stale,       // the stored order or account is gone, so start afresh
  };

  // For an answer that is not what ACME prescribes.
  static Failure bad_answer(std::string_view message) {
    return {Kind::transient,
            Problem::of("bad_answer", message,
                        "check that `acme.directory` is an ACME directory, and the authority's status page")};
  }
  static Failure of_storage(const Error& error) {
    std::string_view advice = "check that `state_dir` has room, and that `user` can read and write there";
    if (error.code == EWOULDBLOCK) advice = "give each daemon its own `state_dir` or --state-dir";
    if (error.code == ENOTSUP) advice = "upgrade proxyd, or choose another `state_dir`";
    return {Kind::transient, Problem::of("storage", error.message, advice)};
  }

  bool is_client_error() const { return status / 100 == 4 && status != 429; }
  // Whether the order in progress is worth resuming.
  bool spares_order() const { return kind == Kind::transient || status == 429; }

  Kind kind = Kind::transient;
  Problem problem;
  std::optional<Time> retry_after;
  uint16_t status = 0;  // of the authority's answer, if that was an error
};

}  // namespace proxyd::manager
