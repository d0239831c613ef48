#include "net/dns_client.h"

#include <ares.h>
#include <arpa/nameser.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/text.h"

namespace proxyd::net {
namespace {

// c-ares doubles the wait for the second round of the servers.
constexpr int kFirstWaitMs = 1000;
constexpr int kRounds = 2;

using Reply = std::span<const unsigned char>;

os::IpAddress address_of(const ares_addrttl& record) {
  std::array<uint8_t, 4> bytes{};
  std::memcpy(bytes.data(), &record.ipaddr, bytes.size());
  return os::IpAddress::from_v4(bytes);
}

os::IpAddress address_of(const ares_addr6ttl& record) {
  os::IpAddress::Bytes bytes{};
  std::memcpy(bytes.data(), &record.ip6addr, bytes.size());
  return os::IpAddress(bytes);
}

// Gives a c-ares status. Each record's TTL already allows for the aliases that led to it.
template <class Record>
int add_records(int (*parse)(const unsigned char*, int, hostent**, Record*, int*), Reply reply,
                NameAnswer& answer) {
  std::vector<Record> records(config::kMostServers);
  int count = static_cast<int>(records.size());
  const int status = parse(reply.data(), static_cast<int>(reply.size()), nullptr, records.data(), &count);
  if (status != ARES_SUCCESS) return status;
  records.resize(count);
  for (const Record& record : records) {
    answer.addresses.push_back(address_of(record));
    answer.ttl = std::min<Duration>(answer.ttl, std::chrono::seconds(record.ttl));
  }
  return records.empty() ? ARES_ENODATA : ARES_SUCCESS;
}

std::optional<std::string> name_asked_in(Reply reply) {
  char* name = nullptr;
  long size = 0;
  if (ares_expand_name(reply.data() + NS_HFIXEDSZ, reply.data(), static_cast<int>(reply.size()), &name,
                       &size) != ARES_SUCCESS) {
    return std::nullopt;
  }
  return std::unique_ptr<char, decltype(&ares_free_string)>(name, ares_free_string).get();
}

bool is_denial(int status) { return status == ARES_ENODATA || status == ARES_ENOTFOUND; }

Error error_of(int status) {
  switch (status) {
    case ARES_ENOTFOUND: return {"there is no such name"};
    case ARES_ENODATA: return {"the name has no address"};
    case ARES_ETIMEOUT: return {"no name server answered in time"};
    case ARES_ECONNREFUSED: return {"each name server failed, refused or could not be reached"};
    default: return {ares_strerror(status)};
  }
}

// A, and then AAAA of the full name that had the A, so that the two cannot come from different search
// domains. ares_getaddrinfo() would not say when only one of them had failed. c-ares owns it between the
// steps.
struct Lookup {
  ares_channel channel;
  std::string name;
  DnsClient::Done done;
  NameAnswer answer;
};

void on_ipv6(void* context, int status, int /*timeouts*/, unsigned char* bytes, int size) {
  const std::unique_ptr<Lookup> lookup(static_cast<Lookup*>(context));
  if (status == ARES_EDESTRUCTION) return;
  if (status == ARES_SUCCESS) status = add_records(ares_parse_aaaa_reply, Reply(bytes, size), lookup->answer);
  if (lookup->answer.addresses.empty()) return lookup->done(error_of(status));
  lookup->answer.ipv6_unknown = status != ARES_SUCCESS && !is_denial(status);
  lookup->done(std::move(lookup->answer));
}

void on_ipv4(void* context, int status, int /*timeouts*/, unsigned char* bytes, int size) {
  std::unique_ptr<Lookup> lookup(static_cast<Lookup*>(context));
  if (status == ARES_EDESTRUCTION) return;
  std::optional<std::string> full_name;
  if (status == ARES_SUCCESS) {
    full_name = name_asked_in(Reply(bytes, size));
    status = add_records(ares_parse_a_reply, Reply(bytes, size), lookup->answer);
  }
  if (status != ARES_SUCCESS && !is_denial(status)) return lookup->done(error_of(status));
  ares_channel channel = lookup->channel;
  const std::string name = full_name.value_or(lookup->name);
  const auto ask = full_name ? ares_query : ares_search;
  ask(channel, name.c_str(), ns_c_in, ns_t_aaaa, on_ipv6, lookup.release());
}

int set_servers(ares_channel channel, const std::vector<config::Address>& servers) {
  std::string list;
  for (const config::Address& server : servers) list += concat(list.empty() ? "" : ",", server.to_string());
  return ares_set_servers_ports_csv(channel, list.c_str());
}

}  // namespace

Result<std::shared_ptr<DnsClient>> DnsClient::open(io::Loop& loop,
                                                   const std::vector<config::Address>& servers) {
  auto client = std::make_shared<DnsClient>(loop);
  ares_options options{};
  options.flags = ARES_FLAG_NOALIASES;  // those are in a file, which would be read on the loop
  options.timeout = kFirstWaitMs;
  options.tries = kRounds;
  options.sock_state_cb = on_socket_state;
  options.sock_state_cb_data = client.get();
  int status =
      ares_init_options(&client->channel_, &options,
                        ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS && !servers.empty()) status = set_servers(client->channel_, servers);
  if (status != ARES_SUCCESS) return Error{concat("cannot set up the resolver: ", ares_strerror(status))};
  return client;
}

DnsClient::~DnsClient() {
  if (channel_ != nullptr) ares_destroy(channel_);
}

void DnsClient::look_up(const std::string& name, Done done) {
  ares_search(channel_, name.c_str(), ns_c_in, ns_t_a, on_ipv4, new Lookup{channel_, name, std::move(done)});
  arm_timer();
}

void DnsClient::on_socket_state(void* self, int socket, int readable, int writable) {
  auto* client = static_cast<DnsClient*>(self);
  const io::Readiness interest{readable != 0, writable != 0};
  if (interest == io::Readiness()) {
    client->watchers_.erase(socket);
    return;
  }
  std::unique_ptr<io::Watcher>& watcher = client->watchers_[socket];
  if (watcher) return watcher->want(interest);
  watcher = client->loop_.watch(socket, interest, [client, socket](io::Readiness ready) {
    client->process(ready.readable ? socket : ARES_SOCKET_BAD, ready.writable ? socket : ARES_SOCKET_BAD);
  });
}

void DnsClient::process(int readable_socket, int writable_socket) {
  ares_process_fd(channel_, readable_socket, writable_socket);
  arm_timer();
}

void DnsClient::on_timer() { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); }

void DnsClient::arm_timer() {
  timeval wait{};
  if (ares_timeout(channel_, nullptr, &wait) == nullptr) return timer_.cancel();
  loop_.arm(timer_, std::chrono::seconds(wait.tv_sec) + std::chrono::microseconds(wait.tv_usec));
}

}  // namespace proxyd::net
