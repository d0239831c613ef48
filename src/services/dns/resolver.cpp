#include "services/dns/resolver.h"

#include <cerrno>

#include "config/file.h"

namespace proxyd::dns {
namespace {

constexpr size_t kMaxLookups = 64;
constexpr size_t kHostsAnswersPerTurn = 64;
constexpr std::string_view kHostsSource = "the hosts file";
constexpr Duration kFilesMaxAge = std::chrono::seconds(1);
constexpr Duration kHostsTtl = std::chrono::seconds(3);
constexpr Duration kRereadPause = std::chrono::milliseconds(100);

// A missing or forbidden file reads as empty. Returns nullopt after a resource shortage or an I/O error, when
// the contents are unknown.
std::optional<std::string> text_of(const std::string& path) {
  Result<std::string> text = config::read_file(path);
  if (text) return std::move(*text);
  const int code = text.error().code;
  if (code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO) return std::nullopt;
  return "";
}

Resolver::Handle take_first(std::deque<std::weak_ptr<Resolver::Request>>& queue) {
  Resolver::Handle request = queue.front().lock();
  queue.pop_front();
  return request;
}

}  // namespace

// One read of the files, on a pool thread. It is shared with that task, which may outlive the resolver.
struct Resolver::FileSnapshot {
  void read_hosts(const std::string& path) {
    const std::optional<std::string> text = text_of(path);
    if (!text) return;
    const size_t digest = std::hash<std::string>()(*text);
    if (std::exchange(hosts_digest, digest) != digest) hosts.emplace(*text);
  }

  void read_resolv_conf(const std::string& path, io::Loop& loop) {
    const std::optional<std::string> text = text_of(path);
    if (!text && conf_in_use) return;
    ResolvConf conf = ResolvConf::parse(text.value_or(""), ResolvConf::Environment::of_process());
    if (!servers.empty()) conf.servers = servers;
    if (conf != conf_in_use) client = DnsClient::open(loop, conf);
  }

  std::vector<os::SocketAddress> servers;
  std::optional<ResolvConf> conf_in_use;
  std::optional<size_t> hosts_digest;
  // Each of these is set only if its file has changed.
  std::optional<HostsFile> hosts;
  std::optional<Result<std::shared_ptr<DnsClient>>> client;
};

bool Resolver::configure(const std::vector<config::Address>& servers) {
  files_expiry_ = {};
  std::vector<os::SocketAddress> addresses;
  for (const config::Address& server : servers) {
    if (const auto ip = os::IpAddress::parse(server.host)) addresses.emplace_back(*ip, server.port);
  }
  if (addresses == servers_) return false;
  servers_ = std::move(addresses);
  client_ = Error{};
  read_task_ = {};
  hosts_queue_.insert(hosts_queue_.end(), dns_queue_.begin(), dns_queue_.end());
  dns_queue_.clear();
  loop_.defer(advance_soon_);
  return true;
}

Resolver::Handle Resolver::resolve(std::string name, Done done) {
  auto request = std::make_shared<Request>(Request{std::move(name), std::move(done)});
  hosts_queue_.push_back(request);
  loop_.defer(advance_soon_);
  return request;
}

uint64_t Resolver::poll_changes() {
  if (!read_task_ && loop_.now() >= files_expiry_) read_files();
  return changes_;
}

void Resolver::advance() {
  deliver_outcomes();
  if (!hosts_queue_.empty() && !read_task_) {
    if (loop_.now() < files_expiry_) {
      try_hosts_file();
    } else {
      read_files();
    }
  }
  start_lookups();
}

void Resolver::read_files() {
  const auto snapshot =
      std::make_shared<FileSnapshot>(FileSnapshot{.servers = servers_, .hosts_digest = hosts_digest_});
  if (client_) snapshot->conf_in_use = (*client_)->conf();
  read_task_ = disk_.submit(
      [snapshot, loop = &loop_, paths = paths_] {
        snapshot->read_hosts(paths.hosts);
        snapshot->read_resolv_conf(paths.resolv_conf, *loop);
      },
      [this, snapshot](const std::exception_ptr& thrown) {
        if (thrown) return loop_.arm(advance_later_, kRereadPause);
        apply_snapshot(*snapshot);
        // Serve waiting requests here, so that a stream of reloads, each expiring the files, cannot starve
        // them.
        try_hosts_file();
        start_lookups();
      });
  if (!read_task_) loop_.arm(advance_later_, kRereadPause);
}

void Resolver::apply_snapshot(FileSnapshot& snapshot) {
  if ((snapshot.hosts && hosts_digest_) || (snapshot.client && client_)) ++changes_;
  if (snapshot.hosts) hosts_ = std::move(*snapshot.hosts);
  if (snapshot.client) client_ = std::move(*snapshot.client);
  hosts_digest_ = snapshot.hosts_digest;
  files_expiry_ = loop_.now() + kFilesMaxAge;
}

void Resolver::try_hosts_file() {
  for (size_t answered = 0; !hosts_queue_.empty();) {
    if (answered == kHostsAnswersPerTurn) return loop_.defer(advance_soon_);
    const Handle request = take_first(hosts_queue_);
    if (!request) continue;
    std::vector<os::IpAddress> addresses = hosts_.find(request->name);
    if (addresses.empty()) {
      dns_queue_.push_back(request);
      continue;
    }
    ++answered;
    request->done({std::move(addresses), std::string(kHostsSource), kHostsTtl});
  }
}

void Resolver::start_lookups() {
  while (!dns_queue_.empty() && lookups_.size() < kMaxLookups) {
    const Handle request = take_first(dns_queue_);
    if (!request) continue;
    Lookup& lookup = lookups_.emplace_back();
    lookup.request = request;
    const auto finish = [this, &lookup](const NameAnswer& outcome) {
      lookup.outcome.emplace(outcome).not_found_in.emplace_back(kHostsSource);
      loop_.defer(advance_soon_);
    };
    if (client_) {
      lookup.search.emplace(loop_, *client_, request->name, finish);
    } else {
      finish({.cause = client_.error().message});
    }
  }
}

void Resolver::deliver_outcomes() {
  for (auto lookup = lookups_.begin(); lookup != lookups_.end();) {
    const std::optional<NameAnswer>& outcome = lookup->outcome;
    if (!outcome) {
      ++lookup;
      continue;
    }
    if (const Handle request = lookup->request.lock()) request->done(*outcome);
    lookup = lookups_.erase(lookup);
  }
}

}  // namespace proxyd::dns
