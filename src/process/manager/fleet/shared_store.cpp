#include "process/manager/fleet/shared_store.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "core/base/encoding.h"
#include "core/os/random.h"

namespace proxyd::manager {
namespace {

constexpr Duration kRedisTimeout = std::chrono::seconds(2);
constexpr size_t kLongestLabel = 100;
constexpr auto kIntentNames = std::to_array<std::string_view>({"watch", "claim", "hold", "release"});
// These concern every user of that Redis, or pass by themselves.
constexpr auto kOutageWords =
    std::to_array<std::string_view>({"LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOSCRIPT", "NOAUTH"});

// The elements of script.lua's two replies.
struct PollReply {
  enum : uint8_t { epoch, cursor, is_new, names, size };
};
struct ExchangeReply {
  enum : uint8_t {
    certificate_version,
    certificate,
    failure_version,
    failure,
    is_blocked,
    holder,
    label,
    round,
    challenge,
    lease_left,
    unconfirmed,
    size
  };
};

template <class Record>
std::string text_if_any(const std::optional<Record>& record) {
  return record ? record->to_text() : "";
}

template <class Record>
std::optional<Record> parse_if_sound(std::string_view text) {
  Result<Record> record = Record::parse(text);
  return record ? std::optional(std::move(*record)) : std::nullopt;
}

// `reader` is made only when it is needed, since that costs more than a whole exchange.
Result<CheckedCertificate> check_certificate(std::string_view text, const Exchange& exchange,
                                             std::optional<tls::CertificateReader>& reader) {
  Result<SharedCertificate> shared = SharedCertificate::parse(text);
  if (!shared) return shared.error();
  CheckedCertificate checked{exchange.held, shared->rank, shared->hasty_renewals};
  if (exchange.held && exchange.held->pem == shared->pem) return checked;
  if (!reader) reader.emplace();
  const Result<CertificatePtr> parsed =
      Certificate::parse(*reader, std::move(shared->pem), exchange.name, exchange.file);
  if (!parsed) return parsed.error();
  checked.certificate = *parsed;
  return checked;
}

NameView read_view(std::span<const redis::Value> reply, const Exchange& exchange,
                   std::optional<tls::CertificateReader>& reader) {
  using At = ExchangeReply;
  const Period left =
      std::clamp(Period(reply[At::lease_left].integer), Period(), std::chrono::floor<Period>(kLeaseLife));
  NameView view{.versions = {reply[At::certificate_version].text, reply[At::failure_version].text},
                .failure = parse_if_sound<SharedFailure>(reply[At::failure].text),
                .lease = {.holder = reply[At::holder].text,
                          .label = printable_ascii(reply[At::label].text.substr(0, kLongestLabel)),
                          .round = reply[At::round].text,
                          .challenge = parse_if_sound<SharedChallenge>(reply[At::challenge].text),
                          .left = left,
                          .is_blocked = reply[At::is_blocked].integer != 0,
                          .is_confirmed = reply[At::unconfirmed].integer == 0}};
  if (!reply[At::certificate].text.empty())
    view.certificate = check_certificate(reply[At::certificate].text, exchange, reader);
  return view;
}

}  // namespace

std::string unique_token() {
  std::array<uint8_t, 12> bytes{};
  os::fill_random(bytes);
  std::string token(2 * bytes.size(), '0');
  write_hex(bytes, token.data());
  return token;
}

// The master's pid is the one that an operator knows.
Member Member::for_this_process() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  return {unique_token(), concat(host.data(), " (pid ", ::getppid(), ')')};
}

SharedStore::SharedStore(config::RedisServer server, std::string_view directory, Member member,
                         std::shared_ptr<redis::Interrupt> interrupt)
    : server_(std::move(server)),
      options_{.timeout = kRedisTimeout, .interrupt = std::move(interrupt)},
      prefix_(concat("proxyd:fleet:cert:", kFleetVersion, ':', hex_digest(directory, 16), ':')),
      member_(std::move(member)) {}

Result<SharedStore::Reply> SharedStore::sync(std::span<const std::string> abstentions,
                                             std::span<const Exchange> exchanges) {
  const Result<> usable = connection_ ? connection_->check_primary() : connect();
  Result<Reply> reply = usable ? run(abstentions, exchanges) : usable.error();
  if (!reply) connection_.reset();
  return reply;
}

// The epoch is forgotten, since a restart or a failover may have taken Redis back to an earlier state.
Result<> SharedStore::connect() {
  Result<redis::Connection> opened = redis::Connection::open(server_, options_);
  if (!opened) return Error{opened.error().message};
  connection_.emplace(std::move(*opened));
  epoch_.clear();
  const Result<redis::Value> digest = connection_->execute({"SCRIPT", "LOAD", script_text()});
  if (!digest) return digest.error();
  if (digest->is_error()) return refusal(*digest);
  script_digest_ = digest->text;
  return {};
}

Result<SharedStore::Reply> SharedStore::run(std::span<const std::string> abstentions,
                                            std::span<const Exchange> exchanges) {
  std::vector<std::vector<std::string>> calls{words_for_poll(abstentions)};
  for (const Exchange& exchange : exchanges) calls.push_back(words_for(exchange));
  std::vector<redis::Command> commands;
  for (const std::vector<std::string>& words : calls) {
    redis::Command& command = commands.emplace_back(redis::Command{"EVALSHA", script_digest_});
    for (const std::string& word : words) command.add(word);
  }
  const Result<std::vector<redis::Value>> values = connection_->pipeline(commands);
  if (!values) return values.error();
  for (const redis::Value& value : *values) {
    if (value.is_error()) return refusal(value);
    const size_t size = &value == &values->front() ? size_t{PollReply::size} : size_t{ExchangeReply::size};
    if (value.elements.size() != size) return connection_->failure("a script's reply is malformed", EPERM);
  }

  const std::vector<redis::Value>& poll = values->front().elements;
  epoch_ = poll[PollReply::epoch].text;
  cursor_ = poll[PollReply::cursor].integer;
  Reply reply{.may_have_missed_changes = poll[PollReply::is_new].integer != 0};
  for (const redis::Value& name : poll[PollReply::names].elements) reply.changed.push_back(name.text);
  std::optional<tls::CertificateReader> reader;
  for (size_t i = 0; i < exchanges.size(); ++i)
    reply.views.push_back(read_view((*values)[i + 1].elements, exchanges[i], reader));
  return reply;
}

std::vector<std::string> SharedStore::words_for_poll(std::span<const std::string> abstentions) const {
  std::vector<std::string> words{concat(3 + abstentions.size()), prefix_ + "head", prefix_ + "log",
                                 prefix_ + "members"};
  for (const std::string& name : abstentions) words.push_back(concat(prefix_, "lease:", name));
  words.insert(words.end(), {"poll", member_.id, epoch_, concat(cursor_), unique_token()});
  return words;
}

std::vector<std::string> SharedStore::words_for(const Exchange& exchange) const {
  return {"6",
          prefix_ + "head",
          prefix_ + "log",
          prefix_ + "members",
          concat(prefix_, "name:", exchange.name),
          concat(prefix_, "lease:", exchange.name),
          concat(prefix_, "lease:", exchange.sibling),
          "exchange",
          member_.id,
          exchange.name,
          exchange.known.certificate,
          exchange.known.failure,
          text_if_any(exchange.certificate),
          concat(exchange.certificate_life.count()),
          text_if_any(exchange.failure),
          std::string(kIntentNames[static_cast<size_t>(exchange.intent)]),
          exchange.token,
          member_.label,
          concat(kLeaseLife / Period(1)),
          exchange.round,
          text_if_any(exchange.challenge),
          exchange.seen_round};
}

Error SharedStore::refusal(const redis::Value& reply) const {
  const bool is_outage =
      std::ranges::any_of(kOutageWords, [&](std::string_view word) { return reply.text.starts_with(word); });
  return connection_->failure(reply.text, is_outage ? 0 : EPERM);
}

}  // namespace proxyd::manager
