#pragma once

#include <string_view>

#include "protocol/http/message.h"

// The variables that stand for a request's head in FastCGI and uwsgi (RFC 3875, section 4.1).
namespace proxyd::cgi {

// What a request's head does not say. An empty member is left out, unless its comment says otherwise.
struct Facts {
  std::string_view request_uri;
  std::string_view script_name;  // sent even if empty
  std::string_view path_info;
  std::string_view script_filename;
  std::string_view document_root;  // set only for PHP
  std::string_view remote_addr;
  std::string_view remote_port;
  std::string_view remote_user;
  std::string_view scheme;
  std::string_view server_addr;
  std::string_view server_port;
  http::Version version = http::Version::http11;
};

// Makes a list for RequestHead::cgi_variables. It has views of the facts.
http::Fields& make_variables(const Facts& facts, Arena& arena);
// Adds the variable, or replaces its value.
void set_variable(http::Fields& variables, std::string_view name, std::string_view value);
// Returns empty if there is no such variable.
std::string_view variable_in(const http::Fields& variables, std::string_view name);
bool is_variable_name(std::string_view name);
// With any character but letters, digits and hyphens, two headers could give one variable.
bool is_passed_header(std::string_view name);

// The port in an authority, or else the scheme's.
std::string_view port_of(std::string_view authority, std::string_view scheme);

enum class Upgrade : bool { drop, pass };

// Fills `all`, which is empty, with `given` and with those of the head's own variables that `given` lacks.
// `default_authority` is for a request that names no host.
void collect_variables(const http::RequestHead& head, const http::Fields& given,
                       std::string_view default_authority, Upgrade upgrade, http::Fields& all);

}  // namespace proxyd::cgi
