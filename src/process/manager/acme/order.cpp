#include "process/manager/acme/order.h"

#include <nlohmann/json.hpp>

#include "process/manager/acme/advice.h"
#include "process/manager/crypto/signing.h"
#include "protocol/http/base64.h"

namespace proxyd::manager {

Order::Order(Client& client, Solver& solver, OrderRequest request, Owner& owner)
    : client_(client),
      solver_(solver),
      request_(std::move(request)),
      owner_(owner),
      is_resumed_(!request_.url.empty()) {
  if (client_.directory.renewal_info.empty()) request_.replaces.clear();
  is_resumed_ ? poll() : create();
}

void Order::create() {
  const Json identifier =
      Json::object({{"type", os::IpAddress::parse(request_.name) ? "ip" : "dns"}, {"value", request_.name}});
  Json payload = Json::object({{"identifiers", Json::array({identifier})}});
  if (request_.profile) payload["profile"] = *request_.profile;
  if (!request_.replaces.empty()) payload["replaces"] = request_.replaces;
  post(client_.directory.new_order, json::dump(payload), &Order::on_created);
}

// An authority refuses `replaces` if an earlier order named that certificate, or if another account got it.
void Order::on_created(const Reply& reply) {
  if (reply.failure && reply.failure->is_client_error() && !reply.failure->retry_after &&
      !std::exchange(request_.replaces, {}).empty())
    return create();
  if (!take_object(reply)) return;
  if (const Result<config::Url> url = config::Url::parse(reply.response.location); !url)
    return fail(Failure::bad_answer(concat("the Location of a new order ", url.error().message)));
  request_.url = reply.response.location;
  owner_.on_order_progress(request_.url, /*is_finalized=*/false);
}

void Order::poll() { post(request_.url, "", &Order::on_polled); }

void Order::on_polled(const Reply& reply) {
  if (take_object(reply)) advance();
}

// Fails the order and returns false if the reply has no order in it.
bool Order::take_object(const Reply& reply) {
  if (reply.failure) {
    fail(*reply.failure);
    return false;
  }
  Result<OrderObject> object = OrderObject::parse(reply.response.body);
  if (!object) {
    fail(Failure::bad_answer(concat("an order is malformed: ", object.error().message)));
    return false;
  }
  object_ = std::move(*object);
  has_seen_order_ = true;
  poll_hint_ = retry_after_of(reply.response, client_.now());
  return true;
}

void Order::advance() {
  const bool has_authorizations_left = validated_ < object_.authorizations.size();
  switch (object_.status) {
    case Status::pending: return has_authorizations_left ? validate(Validation::Purpose::prove) : wait();
    case Status::ready: return finalize();
    case Status::processing: return wait();
    case Status::valid: return post(object_.certificate, "", &Order::on_downloaded);
    case Status::invalid: break;
  }
  if (has_authorizations_left && !request_.is_finalized) return validate(Validation::Purpose::inspect);
  // A stored order that is invalid for no reason has merely expired.
  fail(
      {is_resumed_ && !object_.error && !request_.is_finalized ? Failure::Kind::stale
                                                               : Failure::Kind::refused,
       object_.error.value_or(Problem::of("bad_answer", "the authority gave up the order, and gave no reason",
                                          advice_on_problem("serverInternal")))});
}

void Order::validate(Validation::Purpose purpose) {
  validation_ =
      std::make_unique<Validation>(client_, solver_, request_.name, object_.authorizations[validated_],
                                   purpose, std::bind_front(&Order::on_validated, this));
}

void Order::on_validated(const Validation::Outcome& outcome) {
  validation_.reset();
  if (outcome.challenge) challenge_ = outcome.challenge;
  if (outcome.failure) return fail(*outcome.failure);
  ++validated_;
  if (validated_ < object_.authorizations.size() || object_.status == Status::invalid) return advance();
  poll();
}

void Order::finalize() {
  if (!std::exchange(request_.is_finalized, true))
    return owner_.on_order_progress(request_.url, /*is_finalized=*/true);
  if (std::exchange(has_sent_csr_, true)) return wait();
  const std::string csr = http::encode_base64url(make_request(request_.name, request_.key));
  post(object_.finalize, json::dump({{"csr", csr}}), &Order::on_finalized);
}

// An order is also "not ready" once it has been finalized, which a lagging replica may not have shown.
void Order::on_finalized(const Reply& reply) {
  if (reply.failure && reply.failure->problem.type == "orderNotReady") {
    has_sent_csr_ = false;
    return wait();
  }
  is_csr_refused_ = reply.failure && !reply.failure->spares_order() && reply.failure->status != 404;
  on_polled(reply);
}

void Order::on_downloaded(const Reply& reply) {
  if (reply.failure) return fail(*reply.failure);
  finish(std::nullopt, reply.response.body);
}

void Order::wait() {
  if (poller_.wait(poll_hint_)) return;
  fail({Failure::Kind::transient, Problem::of("timeout", "the authority has not finished the order",
                                              advice_on_problem("serverInternal"))});
}

void Order::post(const std::string& url, std::string payload, void (Order::*on_reply)(const Reply&)) {
  call_ = std::make_unique<Call>(client_, Call::Kind::post, url, std::move(payload),
                                 std::bind_front(on_reply, this));
}

// If the authority refuses to show a stored order, that has expired or is another account's. A 404 for a new
// order comes from a replica that lags.
void Order::fail(Failure failure) {
  if (failure.kind == Failure::Kind::refused && failure.is_client_error() && !request_.url.empty()) {
    if (failure.status == 404 && !is_resumed_) failure.kind = Failure::Kind::transient;
    if (is_resumed_ && (failure.status == 404 || !has_seen_order_)) failure.kind = Failure::Kind::stale;
  }
  finish(std::move(failure), {});
}

void Order::finish(std::optional<Failure> failure, std::string chain) {
  const bool is_accepted = object_.status == Status::processing || object_.status == Status::valid;
  const bool may_be_issued = request_.is_finalized && !is_csr_refused_ && object_.status != Status::invalid;
  owner_.on_order_finished(
      {{std::move(failure), challenge_}, std::move(chain), has_seen_order_, may_be_issued, is_accepted});
}

}  // namespace proxyd::manager
