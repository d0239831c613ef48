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

bool Client::keep_nonce(const std::string& nonce) {
  if (nonce.empty() || nonce.size() > kLongestNonce) return false;
  if (nonces_.size() == kMostNonces) nonces_.erase(nonces_.begin());
  nonces_.push_back(nonce);
  return true;
}

void Client::note_load(const std::optional<Failure>& failure) {
  const bool is_busy = failure && failure->status == 503 && failure->retry_after;
  busy_answers_ = is_busy ? busy_answers_ + 1 : 0;
  if (busy_answers_ >= kCallsAtOnce) overload_ = failure;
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
  if (client_.is_overloaded()) return finish({.failure = client_.overload_});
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
    return finish({.failure = Failure::bad_answer(
                       concat("the authority gave a link that ", parsed.error().message, ": \"", url, '"'))});
  }
  fetch_ = std::make_unique<Fetch>(client_.network_, method, *parsed, std::move(body),
                                   std::bind_front(&Call::on_fetched, this, *parsed, method == "HEAD"));
}

void Call::on_fetched(const config::Url& url, bool was_for_nonce, Result<Response> outcome) {
  if (!outcome) return finish({.failure = failure_to_fetch(url, outcome.error())});
  Reply reply{std::move(*outcome)};
  if (reply.response.status / 100 != 2) reply.failure = failure_of(reply.response, client_.now());
  const bool was_refused = reply.failure && reply.failure->problem.type == "badNonce";
  if (was_refused) client_.nonces_.clear();  // the others are older still
  const bool has_nonce = client_.keep_nonce(reply.response.nonce);
  client_.note_load(reply.failure);
  if (was_refused && ++refused_nonces_ <= kMostRefusedNonces) return send();
  if (!was_for_nonce || reply.failure) return finish(reply);
  if (!has_nonce) return finish({.failure = Failure::bad_answer("the authority gave no nonce")});
  send();
}

void Call::finish(const Reply& reply) {
  give_up_turn();
  std::exchange(done_, {})(reply);
}

void Call::give_up_turn() {
  if (!std::exchange(has_turn_, false)) return;
  turn_limit_.cancel();
  --client_.running_;
  client_.loop().defer(client_.start_soon_);
}

}  // namespace proxyd::manager
