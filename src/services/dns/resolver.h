#pragma once

#include <deque>
#include <list>

#include "config/config.h"
#include "core/io/thread_pool.h"
#include "services/dns/hosts_file.h"
#include "services/dns/name_search.h"

namespace proxyd::dns {

// The files that a Resolver reads.
struct ResolverPaths {
  std::string hosts = "/etc/hosts";
  std::string resolv_conf = "/etc/resolv.conf";
};

// Resolves a name from the hosts file, or else through DNS. Its copies of the hosts file and resolv.conf are
// at most a second old. They are read on the `disk` pool, and only when needed.
class Resolver final : public NameService {
 public:
  Resolver(io::Loop& loop, io::ThreadPool& disk, ResolverPaths paths = {})
      : loop_(loop), disk_(disk), paths_(std::move(paths)) {}

  // Makes later lookups re-read the files, and use `servers` unless that is empty. Lookups in progress
  // continue. Returns true if the servers have changed.
  bool configure(const std::vector<config::Address>& servers);
  [[nodiscard]] Handle resolve(std::string name, Done done) override;
  uint64_t poll_changes() override;

 private:
  struct Lookup {
    std::weak_ptr<Request> request;
    std::optional<NameSearch> search;
    std::optional<NameAnswer> outcome;
  };
  struct FileSnapshot;

  void advance();
  void read_files();
  void apply_snapshot(FileSnapshot& snapshot);
  void try_hosts_file();
  void start_lookups();
  void deliver_outcomes();

  io::Loop& loop_;
  io::ThreadPool& disk_;
  ResolverPaths paths_;
  std::vector<os::SocketAddress> servers_;
  HostsFile hosts_;
  std::optional<size_t> hosts_digest_;
  Result<std::shared_ptr<DnsClient>> client_ = Error{};
  Instant files_expiry_;
  uint64_t changes_ = 0;
  io::Task read_task_;
  std::deque<std::weak_ptr<Request>> hosts_queue_;
  std::deque<std::weak_ptr<Request>> dns_queue_;
  std::list<Lookup> lookups_;
  io::Deferred advance_soon_{Callback::to<&Resolver::advance>(this)};
  Timer advance_later_{Callback::to<&Resolver::advance>(this)};
};

}  // namespace proxyd::dns
