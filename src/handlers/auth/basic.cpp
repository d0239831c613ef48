#include "handlers/auth/basic.h"

#include <algorithm>

#include "config/file.h"
#include "config/wording.h"
#include "handlers/auth/password_checker.h"
#include "handlers/auth/password_hash.h"
#include "request/explanation.h"
#include "request/responders.h"
#include "request/waiting_responder.h"

namespace proxyd::auth {
namespace {

using http::Fault;
using http::FaultKind;
using request::HandlerChain;
using request::Request;

constexpr Duration kLongestWait = std::chrono::seconds(10);
constexpr std::string_view kBasicSetting = "routes[].auth.basic";
constexpr Fault kNoLogin{FaultKind::unauthorized, "a user name and a password are needed", kBasicSetting};
constexpr Fault kWrongLogin{FaultKind::unauthorized, "the user name or the password is wrong", kBasicSetting};
constexpr Fault kTooManyLogins{FaultKind::per_ip_logins,
                               "this address has too many passwords waiting to be checked", kBasicSetting};
constexpr Fault kCheckerBusy{FaultKind::thread_pool_full, "too many passwords are waiting to be checked",
                             kBasicSetting};

// The files that a config has named so far, so that each is parsed once.
struct ParsedFiles {
  std::map<std::string, std::shared_ptr<const PasswordFile>> by_path;
};

PasswordChecker& checker_of(const Request& request) {
  return request.worker.handler_state.find_or_make<PasswordChecker>(request.worker.loop);
}

void ask_for_login(Request& request, const Basic& settings) {
  request.add_to_response("WWW-Authenticate",
                          request.arena().join({"Basic realm=\"", settings.realm, R"(", charset="UTF-8")"}));
}

class PasswordWaiter final : public request::WaitingResponder<>, PasswordChecker::Waiter {
 public:
  PasswordWaiter(HandlerChain next, Request& request, http::Stream& stream, const Basic& settings,
                 const http::BasicCredentials& login)
      : WaitingResponder(next, request, stream), settings_(settings), login_(login) {}

  void start() override {
    request().worker.loop.arm(deadline_, kLongestWait);
    if (!checker_of(request()).check(*this, request().client_key())) give_up();
  }

 private:
  const std::shared_ptr<const PasswordFile>& file() const override { return settings_.file; }
  http::BasicCredentials credentials() const override { return login_; }

  void on_verdict(PasswordChecker::Verdict verdict) override {
    deadline_.cancel();
    if (verdict == PasswordChecker::Verdict::accepted) {
      request().auth.user = login_.user;
      return run_rest_of_chain();
    }
    if (verdict == PasswordChecker::Verdict::overloaded) return outer().abort(kCheckerBusy);
    ask_for_login(request(), settings_);
    outer().abort(kWrongLogin);
  }

  void give_up() { outer().abort(kTooManyLogins); }

  void cancel() override {
    deadline_.cancel();
    ListNode<PasswordChecker::Waiter>::unlink();
    WaitingResponder::cancel();
  }

  const Basic& settings_;
  http::BasicCredentials login_;
  Timer deadline_{Callback::to<&PasswordWaiter::give_up>(this)};
};

void read_password_file(config::Binder& binder, const config::Node& node,
                        std::shared_ptr<const PasswordFile>& file) {
  config::Attachment attachment;
  config::attachment().read(binder, node, attachment);
  if (!attachment.contents) return;
  std::shared_ptr<const PasswordFile>& parsed = binder.state().edit<ParsedFiles>().by_path[attachment.path];
  if (!parsed) {
    parsed = std::make_shared<const PasswordFile>(config::decode_text(attachment.bytes()));
    for (const PasswordFile::Problem& problem : parsed->problems()) {
      const std::string text =
          concat(attachment.path, problem.line > 0 ? concat(':', problem.line) : "", ": ", problem.cause);
      problem.is_mistake ? binder.mistake(node.at, text) : binder.warn(node.at, text);
    }
  }
  file = parsed;
}

Result<std::string> parse_realm(std::string_view text, std::string_view /*folder*/) {
  if (std::ranges::any_of(text, [](char c) { return config::is_control(c) || c == '"' || c == '\\'; }))
    return Error{"may not have a double quote, a backslash or a control character"};
  return std::string(text);
}

}  // namespace

config::Type<Basic> basic_type() {
  return config::section<Basic>(
      {
          {"file", &Basic::file,
           config::Type<std::shared_ptr<const PasswordFile>>{{"a path"}, read_password_file},
           config::Default::required(),
           "An htpasswd file. It is read again at each reload, and only the master process needs permission "
           "to read it."},
          {"realm", &Basic::realm, config::scalar<std::string>("text", parse_realm), "Restricted",
           "The name of the protected area. A browser keeps one password for each realm of a site."},
      },
      "file");
}

http::ResponderPtr BasicHandler::handle(Request& request, http::Stream& stream, HandlerChain next) const {
  if (request.auth.has_passed(check_)) return next(request, stream);
  const std::optional<http::BasicCredentials> login =
      http::parse_basic_credentials(request.head.fields, request.arena());
  if (!login || login->password.size() > kLongestPassword) {
    ask_for_login(request, settings_);
    return refuse(request, stream, login ? kWrongLogin : kNoLogin);
  }
  if (!checker_of(request).admits_at_once(*settings_.file, *login, request.client_key()))
    return http::ResponderPtr(new PasswordWaiter(next, request, stream, settings_, *login));
  request.auth.user = login->user;
  return next(request, stream);
}

http::ResponderPtr BasicHandler::explain(Request& request, http::Stream& stream, HandlerChain next,
                                         request::Explanation& explanation) const {
  if (!request.auth.has_passed(check_))
    explanation.note("auth.basic", concat("a password for \"", settings_.realm,
                                          "\" is needed; what follows is for a right one"));
  return next(request, stream);
}

}  // namespace proxyd::auth
