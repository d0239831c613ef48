#pragma once

#include <memory>
#include <unordered_map>

#include "core/io/thread_pool.h"
#include "handlers/auth/login_cache.h"
#include "handlers/auth/password_file.h"
#include "protocol/http/credentials.h"

namespace proxyd::auth {

// Verifies one worker's passwords off the loop. Each client address has one check running at most, and its
// others wait in line. There are two threads, so one address always leaves one free. They are not the `cpu`
// pool's, because guesses must not hold up compression.
class PasswordChecker : Pinned {
 public:
  enum class Verdict : uint8_t { accepted, refused, overloaded };

  // A request that waits for its verdict. unlink() or destruction takes it out of line.
  class Waiter : public ListNode<Waiter> {
   public:
    virtual const std::shared_ptr<const PasswordFile>& file() const = 0;
    virtual http::BasicCredentials credentials() const = 0;
    virtual void on_verdict(Verdict verdict) = 0;

   protected:
    ~Waiter() = default;
  };

  explicit PasswordChecker(io::Loop& loop);

  // Whether the login is right, and needs no check. While the client has a check running this is always
  // false, or it could try any number of guesses against the cache for the price of one hash.
  bool admits_at_once(const PasswordFile& file, const http::BasicCredentials& login, ClientKey client) {
    return !lines_.contains(client) && remembers(file, login);
  }
  // Returns false if the client's line is full. Otherwise the verdict follows, possibly from inside this
  // call.
  [[nodiscard]] bool check(Waiter& waiter, ClientKey client);

 private:
  struct Check;
  // It exists while one of the address's checks is in the pool, even if that check's client has left.
  struct Line {
    List<Waiter, Waiter> running;
    List<Waiter, Waiter> waiting;
    io::Task task;
  };

  bool remembers(const PasswordFile& file, const http::BasicCredentials& login);
  void start_next(ClientKey client);
  bool submit(Waiter& waiter, Line& line, ClientKey client);
  void on_checked(const Check& check, ClientKey client);

  io::Loop& loop_;
  LoginCache cache_;
  io::ThreadPool pool_;
  std::unordered_map<ClientKey, Line> lines_;  // bounded by the pool's queue
};

}  // namespace proxyd::auth
