#pragma once

#include "handlers/cache/options.h"
#include "request/request.h"
#include "services/cache/purge.h"

namespace proxyd::cache {

// What a request has that could make its response one user's own.
struct Credentials {
  bool has_authorization = false;
  bool is_outside_key = false;  // it has some that the key does not tell apart
};

// The strings are in the request's arena.
struct RequestKey {
  std::string_view text;
  Url url;
  Credentials credentials;
};

// `EXAMPLE.com:80` has the key of `example.com`, so the backend is asked for that. Otherwise its redirect to
// the proper name would be stored as the page.
void normalize_authority(request::Request& request);

// Makes the keys of one route. Besides the route's `key`, they have whatever else a client can choose that
// changes what the backend is asked, and that the operator cannot be expected to think of.
class KeyMaker {
 public:
  // `scope` tells the route from others. `copies_fields` is as in RouteTraits.
  KeyMaker(const request::Template& key, std::string_view scope, bool copies_fields);

  RequestKey make(const request::Request& request) const;

 private:
  bool has_part(std::string_view variable, std::string_view argument = {}) const;
  void add_host(const request::Request& request, std::string& text) const;
  void add_target(const request::Request& request, std::string& text) const;
  Url url_of(const request::Request& request) const;
  Credentials credentials_of(const request::Request& request) const;
  bool covers_cookies(const http::Fields& fields) const;

  const request::Template& key_;
  std::string scope_;  // a hash, to keep keys short
  bool copies_fields_;
  bool has_host_;
  bool has_query_;
  bool has_cookies_;
};

}  // namespace proxyd::cache
