#include "process/manager/acme/fetch.h"

#include "core/base/version.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/http1/round_trip.h"

namespace proxyd::manager {
namespace {

constexpr std::chrono::seconds kFetchTimeout{30};
constexpr backend::RoundTripLimits kFetchLimits{.connect_timeout = std::chrono::seconds(8),
                                                .response_timeout = kForever,
                                                .stream_timeout = kForever,
                                                .max_header = {64 * kKiB}};
constexpr size_t kLargestAnswer = 64 * kKiB;

// The round trip's faults speak of a backend.
std::string describe_fault(const http::Fault& fault) {
  constexpr std::string_view kBackend = "backend";
  std::string text = backend::faults::describe(fault);
  if (const size_t found = text.find(kBackend); found != kNowhere)
    text.replace(found, kBackend.size(), "server");
  return text;
}

}  // namespace

void Network::trust(tls::ClientContext context) {
  context_ = std::move(context);
  client_.reset();
}

std::shared_ptr<tls::Client> Network::tls_client_for(const std::string& host) {
  if (!client_ || host != host_) client_ = std::make_shared<tls::Client>(context_, host_ = host);
  return client_;
}

Fetch::Fetch(Network& network, std::string_view method, config::Url url, std::string body, Done done)
    : network_(network), url_(std::move(url)), body_(std::move(body)), done_(std::move(done)) {
  request_.method = method;
  request_.target = url_.target;
  request_.fields.add("User-Agent", arena_.join({"proxyd/", version()}));
  if (!body_.empty()) {
    request_.fields.add("Content-Type", "application/jose+json");
    request_.framing = {true, body_.size()};
  }
  if (url_.address.tls) tls_ = network.tls_client_for(url_.address.host);
  network.loop.arm(deadline_, kFetchTimeout);
  if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(url_.address.host)) {
    on_resolved({{*ip}});
  } else {
    lookup_ = network.names.resolve(url_.address.host, std::bind_front(&Fetch::on_resolved, this));
  }
}

void Fetch::on_resolved(const dns::NameAnswer& answer) {
  if (answer.addresses.empty()) return finish(Error{concat("its name does not resolve: ", answer.cause)});
  untried_.assign(answer.addresses.rbegin(), answer.addresses.rend());
  // The families alternate, so that a broken one cannot use up the time.
  const auto other_family = std::ranges::find(untried_, !untried_.back().is_v4(), &os::IpAddress::is_v4);
  if (other_family != untried_.end()) std::iter_swap(other_family, untried_.end() - 2);
  if (const auto known = std::ranges::find(untried_, network_.last_reached); known != untried_.end())
    std::rotate(known, known + 1, untried_.end());
  connect_to_next();
}

void Fetch::connect_to_next() {
  address_ = {untried_.back(), url_.address.port};
  untried_.pop_back();
  round_trip_.reset(new backend::RoundTrip(
      network_.loop, *this, *this, {request_, address_, url_.authority, kFetchLimits, tls_.get()}, nullptr));
  round_trip_->start();
}

http::BodyRead Fetch::read_body(size_t most) {
  const std::string_view piece = std::string_view(body_).substr(body_sent_, most);
  body_sent_ += piece.size();
  if (piece.empty()) return {http::BodyRead::Kind::end};
  return {http::BodyRead::Kind::data, Slice::copy_of(piece)};
}

void Fetch::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return;
  const auto field = [&head](std::string_view name) { return std::string(head.fields.joined(name)); };
  response_ = {head.status, field("Location"), field("Replay-Nonce"), field("Retry-After"), field("Date")};
  if (response_.location.starts_with('/'))
    response_.location.insert(0, concat(tls_ ? "https://" : "http://", url_.authority));
}

void Fetch::send_data(Slice bytes) {
  response_.body += bytes.view();
  if (response_.body.size() > kLargestAnswer)
    finish(Error{concat("the answer is larger than ", kLargestAnswer / kKiB, " KiB"), EPROTO});
}

void Fetch::on_failed(const backend::Failure& failure) {
  const http::FaultKind kind = failure.fault.kind;
  if (kind == http::FaultKind::backend_certificate)
    return finish(Error{describe_fault(failure.fault), EKEYREJECTED});
  if (failure.reached == backend::Reached::no_connection && !untried_.empty()) return connect_to_next();
  finish(Error{describe_fault(failure.fault), failure.reached == backend::Reached::too_far ? EPROTO : 0});
}

void Fetch::on_timeout() {
  finish(Error{concat("no complete answer came within ", kFetchTimeout.count(), " s")});
}

void Fetch::finish(Result<Response> outcome) {
  round_trip_.reset();
  deadline_.cancel();
  std::exchange(done_, {})(std::move(outcome));
}

}  // namespace proxyd::manager
