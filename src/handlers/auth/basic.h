#pragma once

#include <memory>
#include <string>

#include "config/types.h"
#include "handlers/auth/password_file.h"
#include "request/handler.h"

namespace proxyd::auth {

// A route's `auth.basic`.
struct Basic {
  std::shared_ptr<const PasswordFile> file;
  std::string realm;
};

config::Type<Basic> basic_type();

// Lets a request on only if it has the password of a user in the file.
class BasicHandler final : public request::Handler {
 public:
  // `settings` outlives the handler. A request that has passed `check` goes straight on.
  BasicHandler(const Basic& settings, request::AuthState::Check check) : settings_(settings), check_(check) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  const Basic& settings_;
  request::AuthState::Check check_;
};

}  // namespace proxyd::auth
