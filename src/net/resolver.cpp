#include "net/resolver.h"

namespace proxyd::net {
namespace {

constexpr size_t kMostLookups = 64;
constexpr size_t kHostsAnswersPerTurn = 64;
constexpr Duration kHostsFreshness = std::chrono::seconds(1);
constexpr Duration kHostsTtl = std::chrono::seconds(3);
constexpr Duration kFullPoolPause = std::chrono::milliseconds(100);

struct Files {
  HostsFile hosts;
  std::optional<Result<std::shared_ptr<DnsClient>>> client;
};

Resolver::Claim take_first(std::deque<std::weak_ptr<Resolver::Question>>& queue) {
  Resolver::Claim question = queue.front().lock();
  queue.pop_front();
  return question;
}

}  // namespace

bool Resolver::configure(const std::vector<config::Address>& servers) {
  client_is_current_ = false;
  if (servers == servers_) return false;
  servers_ = servers;
  reading_ = {};
  for_hosts_.insert(for_hosts_.end(), for_dns_.begin(), for_dns_.end());
  for_dns_.clear();
  loop_.defer(advance_soon_);
  return true;
}

Resolver::Claim Resolver::resolve(std::string name, DnsClient::Done done) {
  auto question = std::make_shared<Question>(Question{std::move(name), std::move(done)});
  for_hosts_.push_back(question);
  loop_.defer(advance_soon_);
  return question;
}

void Resolver::advance() {
  deliver_outcomes();
  if (!for_hosts_.empty() && !reading_) {
    if (client_is_current_ && loop_.now() < hosts_expiry_) {
      try_hosts_file();
    } else {
      read_files();
    }
  }
  start_lookups();
}

void Resolver::read_files() {
  // Shared with the task, which may outlive this.
  const auto files = std::make_shared<Files>();
  reading_ = disk_.submit(
      [files, loop = &loop_, path = hosts_path_, servers = servers_, keep_client = client_is_current_] {
        files->hosts = HostsFile::read(path);
        if (!keep_client) files->client = DnsClient::open(*loop, servers);
      },
      [this, files](const std::exception_ptr& thrown) {
        if (files->client) client_ = std::move(*files->client);
        if (thrown || !client_) client_is_current_ = false;
        if (thrown) return loop_.arm(advance_later_, kFullPoolPause);
        hosts_ = std::move(files->hosts);
        hosts_expiry_ = loop_.now() + kHostsFreshness;
        // At once, so that a stream of reloads cannot keep questions waiting for ever.
        try_hosts_file();
        start_lookups();
      });
  if (!reading_) return loop_.arm(advance_later_, kFullPoolPause);
  client_is_current_ = true;
}

void Resolver::try_hosts_file() {
  for (size_t answered = 0; !for_hosts_.empty();) {
    if (answered == kHostsAnswersPerTurn) return loop_.defer(advance_soon_);
    const Claim question = take_first(for_hosts_);
    if (!question) continue;
    std::vector<os::IpAddress> addresses = hosts_.find(question->name);
    if (addresses.empty()) {
      for_dns_.push_back(question);
      continue;
    }
    ++answered;
    question->done(NameAnswer{std::move(addresses), kHostsTtl});
  }
}

void Resolver::start_lookups() {
  while (!for_dns_.empty() && lookups_.size() < kMostLookups) {
    const Claim question = take_first(for_dns_);
    if (!question) continue;
    Lookup& lookup = lookups_.emplace_back(Lookup{question});
    const auto finish = [this, &lookup](Result<NameAnswer> outcome) {
      lookup.outcome = std::move(outcome);
      loop_.defer(advance_soon_);
    };
    if (!client_) {
      finish(client_.error());
      continue;
    }
    lookup.client = *client_;
    lookup.client->look_up(question->name, finish);
  }
}

void Resolver::deliver_outcomes() {
  for (auto lookup = lookups_.begin(); lookup != lookups_.end();) {
    std::optional<Result<NameAnswer>>& outcome = lookup->outcome;
    if (!outcome) {
      ++lookup;
      continue;
    }
    if (const Claim question = lookup->question.lock()) question->done(std::move(*outcome));
    lookup = lookups_.erase(lookup);
  }
}

}  // namespace proxyd::net
