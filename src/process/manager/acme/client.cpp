#include "process/manager/acme/client.h"

#include "core/base/text.h"
#include "process/manager/acme/jws.h"

namespace proxyd::manager {
namespace {

// Each of these may need a new nonce, and Let's Encrypt gives an address only 10 at once.
constexpr size_t kCallsAtOnce = 8;
// A call that takes longer goes on, but lets the next one start, so that it holds up no other name.
constexpr Duration kLongestTurn = std::chrono::seconds(1);
constexpr size_t kMostNonces = 32;
constexpr size_t kLongestNonce = 1024;
constexpr int kMostRefusedNonces = 20;

Failure failure_to_fetch(const config::Url& url, const Error& error) {
  if (error.code == EPROTO)
    return Failure::bad_answer(concat("the answer of ", url.authority, " is unusable: ", error.message));
  return {
      Failure::Kind::transient,
      Problem::of("unreachable", concat("cannot reach the authority at ", url.authority, ": ", error.message),
                  error.code == EKEYREJECTED
                      ? "check `acme.ca`, the system's CA certificates and this machine's clock"
                      : "check `acme.directory`, and this machine's DNS and outgoing connections")};
}

}  // namespace

void Client::start_calls() {
  while (running_ < kCallsAtOnce && !waiting_.empty()) {
    Call& call = *waiting_.pop_front();
    ++running_;
    call.has_turn_ = true;
    loop().arm(call.turn_limit_, kLongestTurn);
    call.send();
  }
}

Call::Call(Client& client, Kind kind, std::string url, std::string payload, Done done)
    : client_(client),
      kind_(kind),
      url_(std::move(url)),
      payload_(std::move(payload)),
      done_(std::move(done)) {
  client_.waiting_.push_back(*this);
  client_.loop().defer(client_.start_soon_);
}

void Call::send() {
  if (kind_ == Kind::get) return fetch("GET", url_, {});
  if (client_.nonces_.empty()) return fetch("HEAD", client_.directory.new_nonce, {});
  const std::string nonce = std::move(client_.nonces_.back());
  client_.nonces_.pop_back();
  fetch("POST", url_,
        sign_request(*client_.account_key, kind_ == Kind::post ? client_.account_url : "", url_, nonce,
                     payload_));
}

void Call::fetch(std::string_view method, const std::string& url, std::string body) {
  Result<config::Url> parsed = config::Url::parse(url);
  if (parsed && !parsed->address.tls && !(client_.allows_plain_http_ && parsed->is_secure()))
    parsed = Error{"is not an https:// URL"};
  if (!parsed) {
    give_up_turn();
    return finish({.failure = Failure::bad_answer(
                       concat("the authority gave a link that ", parsed.error().message, ": \"", url, '"'))});
  }
  fetch_ = std::make_unique<Fetch>(client_.network_, method, *parsed, std::move(body),
                                   std::bind_front(&Call::on_fetched, this, *parsed, method == "HEAD"));
}

void Call::on_fetched(const config::Url& url, bool was_for_nonce, Result<Response> outcome) {
  Reply reply =
      outcome ? Reply{std::move(*outcome)} : Reply{.failure = failure_to_fetch(url, outcome.error())};
  const std::string& nonce = reply.response.nonce;
  const bool has_nonce = !nonce.empty() && nonce.size() <= kLongestNonce;
  std::vector<std::string>& nonces = client_.nonces_;
  if (outcome && reply.response.status / 100 != 2) reply.failure = failure_of(reply.response, client_.now());
  if (was_for_nonce && !reply.failure && !has_nonce)
    reply.failure = Failure::bad_answer("the authority gave no nonce");
  const bool was_refused = reply.failure && reply.failure->problem.type == "badNonce";
  if (was_refused) nonces.clear();  // the others are older still
  if (has_nonce && nonces.size() == kMostNonces) nonces.erase(nonces.begin());
  if (has_nonce) nonces.push_back(nonce);
  if (was_refused ? ++refused_nonces_ <= kMostRefusedNonces : was_for_nonce && !reply.failure) return send();
  give_up_turn();
  finish(reply);
}

void Call::give_up_turn() {
  if (!std::exchange(has_turn_, false)) return;
  turn_limit_.cancel();
  --client_.running_;
  client_.loop().defer(client_.start_soon_);
}

}  // namespace proxyd::manager
