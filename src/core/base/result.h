#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/check.h"

namespace proxyd {

// Why something failed, in words fit for an operator.
struct Error {
  std::string message;
  int code = 0;  // errno, where there was one
};

// Formats "WHAT: strerror(CODE)".
Error system_error(std::string_view what, int code);
std::string describe_errno(int code);

// A value, or the Error that prevented it.
template <class T = void>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return *operator->(); }
  const T& operator*() const { return *operator->(); }
  T* operator->() {
    PROXYD_CHECK(value_);
    return &*value_;
  }
  const T* operator->() const {
    PROXYD_CHECK(value_);
    return &*value_;
  }
  const Error& error() const { return error_; }

 private:
  std::optional<T> value_;
  Error error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : failed_(true), error_(std::move(error)) {}

  explicit operator bool() const { return !failed_; }
  const Error& error() const { return error_; }

 private:
  bool failed_ = false;
  Error error_;
};

}  // namespace proxyd
